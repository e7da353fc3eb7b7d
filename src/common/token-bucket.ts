/** Allows `perSecond` things a second, and up to one second's worth at once. */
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
