import type { Source } from '../config/source.js';

const MINUTE_MS = 60_000;
/** Cameras lock an account after five or so wrong logins. The first pause is short, for one that is still starting. */
const PAUSES_MS = [5000, MINUTE_MS, 10 * MINUTE_MS];
const LONGEST_PAUSE_MS = 30 * MINUTE_MS;

/** Which reading of its password a network camera is offered, and how soon after a refusal. */
export class RtspLogin {
  private refusals = 0;

  constructor(public source: Source & { kind: 'rtsp' }) {}

  accepted(): void {
    this.refusals = 0;
  }

  /** Gives the pause before the next login. It is 0 for the first try of the other reading. */
  refused(): number {
    const { password, rawPassword } = this.source;
    const pauseMs = PAUSES_MS[this.refusals++] ?? LONGEST_PAUSE_MS;
    if (!rawPassword) return pauseMs;
    // A password such as a%41 may have been meant as typed, and only the camera knows.
    this.source = { ...this.source, password: rawPassword, rawPassword: password ?? '' };
    return this.refusals === 1 ? 0 : pauseMs;
  }
}
