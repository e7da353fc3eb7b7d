/** Delays between retries: each is twice the last, up to a ceiling. */
export class Backoff {
  private failures = 0;

  constructor(
    private readonly firstMs: number,
    private readonly maxMs: number,
  ) {}

  nextDelayMs(): number {
    return Math.min(this.maxMs, this.firstMs * 2 ** this.failures++);
  }

  reset(): void {
    this.failures = 0;
  }
}
