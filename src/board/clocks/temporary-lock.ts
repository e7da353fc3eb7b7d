import type { JetsonLocker } from './jetson-locker.js';
import type { Snapshot } from './snapshots.js';

/** Lets a command lock and unlock the clocks, and then restore the original state, whether locked or not. */
export class TemporaryLock {
  private constructor(
    private readonly locker: JetsonLocker,
    readonly original: Snapshot,
    /** What an earlier `clocks lock` stored. */
    private readonly saved: Snapshot | null,
  ) {}

  static async take(locker: JetsonLocker): Promise<TemporaryLock> {
    return new TemporaryLock(locker, await locker.snapshots.take(), await locker.savedState());
  }

  /** Undoes an earlier `clocks lock`. */
  async unlock(): Promise<void> {
    if (this.saved) await this.locker.snapshots.apply(this.saved);
  }

  /** When this or `check` throws, or it is never reached, `clocks restore` still has the unlocked state. */
  async restore(check?: () => Promise<void>): Promise<void> {
    await this.locker.snapshots.apply(this.original);
    await check?.();
    if (!this.saved) this.locker.forgetSavedState();
  }
}
