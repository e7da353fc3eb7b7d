/** Several times the longest line that a board prints. */
export const MAX_LINE_LENGTH = 4096;

/** Unlike readline, it keeps only the end of an endless line, so no input can fill the memory. */
export class LineSplitter {
  private unfinished = '';

  /** Returns the lines that this text completes. */
  add(text: string): string[] {
    const lines = (this.unfinished + text).split('\n').map((line) => line.slice(-MAX_LINE_LENGTH));
    this.unfinished = lines.pop() ?? '';
    return lines;
  }
}
