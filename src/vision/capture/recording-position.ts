import { statSync } from 'node:fs';
import { isAbsolute } from 'node:path';

export interface SavedPosition {
  source: string;
  /** The file's size and modification time, to detect a change. */
  stamp: string | null;
  frames: number;
}

/** How far a recording has been played, so that a rebuilt pipeline continues from there and nothing is counted twice. */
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

  /** Returns the number of frames to skip, which is 0 if the source or its file has changed. */
  resume(source: string): number {
    const stamp = isAbsolute(source) ? stampOf(source) : null;
    // A file that is temporarily unreachable has not changed.
    if (source !== this.source || (stamp !== null && stamp !== this.stamp)) this.rewind();
    [this.source, this.stamp] = [source, stamp ?? this.stamp];
    return this.frames;
  }

  reached(frames: number): void {
    this.frames = frames;
  }

  /** Records a fault. Returns whether the previous one was at the same frame, which means that the file is damaged. */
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
