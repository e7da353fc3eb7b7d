import type { JetsonLocker } from './jetson-locker.js';
import type { Snapshot } from './snapshots.js';

/** The clocks in the hands of a command that must put back what it found, be that a lock or none. */
export class TemporaryLock {
  private constructor(
    private readonly locker: JetsonLocker,
    readonly original: Snapshot,
    /** What an earlier `clocks lock` stored. */
    private readonly earlier: Snapshot | null,
  ) {}

  static async take(locker: JetsonLocker): Promise<TemporaryLock> {
    return new TemporaryLock(locker, await locker.snapshots.take(), await locker.earlierState());
  }

  /** Lifts an earlier `clocks lock`. */
  async unlock(): Promise<void> {
    if (this.earlier) await this.locker.snapshots.putBack(this.earlier);
  }

  /** When this or `check` throws, or it is never reached, `clocks restore` still has the unlocked state. */
  async restore(check?: () => Promise<void>): Promise<void> {
    await this.locker.snapshots.putBack(this.original);
    await check?.();
    if (!this.earlier) this.locker.forgetEarlierState();
  }
}
