import type { DetectionsBody } from '../../common/types/detections.js';

// Without slack, a camera that runs at exactly the limit would lose every frame that came a moment early.
const SLACK_SHARE_OF_PERIOD = 0.1;

export interface Frame {
  body: DetectionsBody;
  arrivalMs: number;
}

/** Lets through at most `maxHz` moments a second, which may be infinite. */
class Pace {
  dueMs = Number.NEGATIVE_INFINITY;

  constructor(private readonly maxHz: () => number) {}

  take(nowMs: number): boolean {
    const periodMs = 1000 / this.maxHz();
    if (periodMs === 0) return true;
    if (nowMs < this.dueMs) return false;
    this.dueMs = Math.max(this.dueMs, nowMs - periodMs * SLACK_SHARE_OF_PERIOD) + periodMs;
    return true;
  }
}

/** Passes one camera's frames at no more than `maxHz`. */
export class AllFrames {
  private readonly pace: Pace;

  constructor(maxHz: () => number) {
    this.pace = new Pace(maxHz);
  }

  passes(frame: Frame): boolean {
    return this.pace.take(frame.arrivalMs);
  }
}

interface CountedFrame {
  frame: Frame;
  census: string;
}

/**
 * Passes a frame when the number of objects of some label differs from the last one passed. A change that comes too
 * soon is held until `heldUntilMs`, even if the scene has changed back by then, so a brief visit still shows.
 */
export class ChangedFrames {
  private readonly pace: Pace;
  private passedCensus: string | null = null;
  private newest: CountedFrame | null = null;
  private held: CountedFrame | null = null;

  constructor(maxHz: () => number) {
    this.pace = new Pace(maxHz);
  }

  /** When `release` next has a frame to give; null while none is held. */
  get heldUntilMs(): number | null {
    return this.held ? this.pace.dueMs : null;
  }

  /** Gives the frame to publish now, if any, which may be an earlier one. */
  offer(frame: Frame): Frame | null {
    this.newest = { frame, census: JSON.stringify(frame.body.detections.map(({ label }) => label).sort()) };
    if (this.newest.census !== this.passedCensus) this.held = this.newest;
    return this.release(frame.arrivalMs);
  }

  release(nowMs: number): Frame | null {
    if (!this.held || !this.pace.take(nowMs)) return null;
    const { frame, census } = this.held;
    this.passedCensus = census;
    this.held = this.newest?.census === census ? null : this.newest;
    return frame;
  }

  /** Makes the next frame count as a change. */
  forget(): void {
    this.passedCensus = null;
  }
}
