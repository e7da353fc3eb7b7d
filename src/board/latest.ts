import { monotonicMs } from '../common/time.js';

/** The newest value from a feed, which turns unknown when the feed stops. */
export class Latest<T> {
  private value: T | null = null;
  private atMs = 0;

  constructor(private readonly lifeMs: number) {}

  /** Null changes nothing. Says whether there was a value. */
  offer(value: T | null): boolean {
    if (value === null) return false;
    this.value = value;
    this.atMs = monotonicMs();
    return true;
  }

  get(): T | null {
    return monotonicMs() - this.atMs <= this.lifeMs ? this.value : null;
  }
}
