const MAX_SAMPLES = 900;
const MAX_EVENTS = 50;
const CLOCK_STEP_MS = 2000;

/** The daemon's history, gathered from answers that hold only what is new. Times are on the daemon's monotonic clock. */
export class Past {
  run = '';
  samples = [];
  events = [];
  episodes = [];
  sensor = null;
  nowMs = 0;
  #offsetMs = 0;

  query() {
    const [at_ms, seq] = [this.samples.at(-1)?.[0] ?? 0, this.events.at(-1)?.event.seq ?? 0];
    return new URLSearchParams({ run: this.run, at_ms, seq });
  }

  add({ run, nowMs, samples, events, episodes, sensor }) {
    const isSameRun = run === this.run;
    this.samples = [...(isSameRun ? this.samples : []), ...samples].slice(-MAX_SAMPLES);
    this.events = [...(isSameRun ? this.events : []), ...events].slice(-MAX_EVENTS);
    Object.assign(this, { run, nowMs, episodes, sensor });
    // It stays put through the network's jitter, or the times that are shown would flicker.
    if (Math.abs(Date.now() - nowMs - this.#offsetMs) > CLOCK_STEP_MS) this.#offsetMs = Date.now() - nowMs;
  }

  /** By the viewer's clock, as a board's own may say 1970. */
  epochMs(atMs) {
    return atMs + this.#offsetMs;
  }
}
