const WINDOW_MS = 60_000;
export const MAX_DISTINCT_LINES = 500;

/**
 * Lets a line through once, and then writes a count each minute for as long as it repeats. Beyond MAX_DISTINCT_LINES in
 * a minute, new lines are only counted, which limits both memory use and wear on an SD card.
 */
export class RepeatCollapser {
  private readonly repeats = new Map<string, number>();
  private dropped = 0;
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly writeCount: (line: string) => void) {}

  /** Counts the line, and returns whether it is new. */
  shouldWrite(line: string): boolean {
    this.keepTimerRunning();
    const repeats = this.repeats.get(line);
    if (repeats === undefined && this.repeats.size >= MAX_DISTINCT_LINES) {
      this.dropped++;
      return false;
    }
    this.repeats.set(line, (repeats ?? -1) + 1);
    return repeats === undefined;
  }

  /** Writes the counts so far, and forgets the lines that did not repeat. */
  flush(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    for (const [line, repeats] of this.repeats) {
      if (repeats === 0) {
        this.repeats.delete(line);
      } else {
        this.writeCount(`${line} (repeated ${repeats === 1 ? 'once' : `${repeats} times`})`);
        this.repeats.set(line, 0);
      }
    }
    if (this.dropped > 0) this.writeCount(`too many different log lines in a minute; left out ${this.dropped}`);
    this.dropped = 0;
    if (this.repeats.size > 0) this.keepTimerRunning();
  }

  private keepTimerRunning(): void {
    this.timer ??= setTimeout(() => this.flush(), WINDOW_MS).unref();
  }
}
