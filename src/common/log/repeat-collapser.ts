const WINDOW_MS = 60_000;
export const MAX_DISTINCT_LINES = 500;

/**
 * Writes a line the first time, and then only a count a minute for as long as it keeps coming. Lines beyond
 * MAX_DISTINCT_LINES in a minute are only counted, which bounds both memory and wear on a memory card.
 */
export class RepeatCollapser {
  private readonly repeats = new Map<string, number>();
  private leftOut = 0;
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly write: (line: string) => void) {}

  add(line: string): void {
    const repeats = this.repeats.get(line);
    if (repeats !== undefined) {
      this.repeats.set(line, repeats + 1);
    } else if (this.repeats.size < MAX_DISTINCT_LINES) {
      this.repeats.set(line, 0);
      this.write(line);
    } else {
      this.leftOut++;
    }
    this.keepTimerRunning();
  }

  /** Writes the counts so far, and forgets the lines that did not repeat. */
  flush(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    for (const [line, repeats] of this.repeats) {
      if (repeats === 0) {
        this.repeats.delete(line);
      } else {
        this.write(`${line} (repeated ${repeats === 1 ? 'once' : `${repeats} times`})`);
        this.repeats.set(line, 0);
      }
    }
    if (this.leftOut > 0) this.write(`too many different log lines in a minute; left out ${this.leftOut}`);
    this.leftOut = 0;
    if (this.repeats.size > 0) this.keepTimerRunning();
  }

  private keepTimerRunning(): void {
    this.timer ??= setTimeout(() => this.flush(), WINDOW_MS).unref();
  }
}
