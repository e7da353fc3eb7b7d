const TIMEOUT_MS = 4000;

/** The daemon answered, and said why not. */
export class Refusal extends Error {}

export function sleep(ms) {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

/** A frozen daemon or a pulled cable gives no error, so a request has a deadline, unless it brings its own signal. */
export async function ask(path, options) {
  const response = await fetch(`page/${path}`, { signal: AbortSignal.timeout(TIMEOUT_MS), ...options });
  // The session has ended, and the daemon will now serve the form.
  if (response.status === 401) location.reload();
  if (!response.ok) throw new Refusal((await response.text()).trim());
  return response;
}

/** A tab that is not shown asks for nothing. */
export async function untilShown() {
  while (document.hidden)
    await new Promise((resolve) => document.addEventListener('visibilitychange', resolve, { once: true }));
}
