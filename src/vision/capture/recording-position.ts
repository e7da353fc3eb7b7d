import { statSync } from 'node:fs';
import { isAbsolute } from 'node:path';

export interface SavedPosition {
  source: string;
  /** Of the file, to tell when it has changed. */
  stamp: string | null;
  frames: number;
}

/** How far a recording has been played, so that a rebuilt pipeline goes on from there and nothing is counted twice. */
export class RecordingPosition {
  private source = '';
  private stamp: string | null = null;
  private frames = 0;
  private failedAt: number | null = null;

  /** `saved` is from an earlier vision process. */
  constructor(saved?: SavedPosition) {
    Object.assign(this, saved);
  }

  save(): SavedPosition {
    return { source: this.source, stamp: this.stamp, frames: this.frames };
  }

  /** The frames to skip: none, if the source or its file has changed. */
  resume(source: string): number {
    const stamp = isAbsolute(source) ? stampOf(source) : null;
    // A file that is out of reach for a while has not changed.
    if (source !== this.source || (stamp !== null && stamp !== this.stamp)) this.rewind();
    [this.source, this.stamp] = [source, stamp ?? this.stamp];
    return this.frames;
  }

  reached(frames: number): void {
    this.frames = frames;
  }

  /** Notes a fault, and says whether the last one was at the same frame, so that the file itself is damaged. */
  failsAgainAt(frames: number): boolean {
    const again = this.failedAt === frames;
    this.failedAt = frames;
    return again;
  }

  rewind(): void {
    this.frames = 0;
    this.failedAt = null;
  }
}

function stampOf(path: string): string | null {
  try {
    const { size, mtimeMs } = statSync(path);
    return `${size} ${mtimeMs}`;
  } catch {
    return null;
  }
}
