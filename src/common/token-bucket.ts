/** A rate limit of `perSecond` tokens per second, with a burst of up to one second's worth. */
export class TokenBucket {
  private tokens: number;
  private refilledMs = Number.NEGATIVE_INFINITY;

  constructor(private readonly perSecond: number) {
    this.tokens = perSecond;
  }

  take(nowMs: number): boolean {
    this.tokens = Math.min(this.perSecond, this.tokens + ((nowMs - this.refilledMs) * this.perSecond) / 1000);
    this.refilledMs = nowMs;
    if (this.tokens < 1) return false;
    this.tokens--;
    return true;
  }
}
