import { createReadStream } from 'node:fs';
import { parseTegrastatsLine, type Sample } from '../../board/jetson/tegrastats-line.js';
import { codeOf, messageOf, UserError } from '../../common/errors.js';
import { LineSplitter } from '../../common/subprocess/line-splitter.js';

const READ_ERRORS: Record<string, [cause: string, fix?: string]> = {
  ENOENT: ['there is no such file', 'check the path'],
  EACCES: ['this user may not read it'],
  EISDIR: ['is a folder', 'name the log itself'],
};

/** A saved log, or stdin for `-`, read a piece at a time. */
export class LogFile {
  /** Blank lines do not count. */
  unreadableLines = 0;
  firstUnreadableLine: number | null = null;
  private lineNumber = 0;

  constructor(private readonly file: string) {}

  async *batches(): AsyncGenerator<Sample[]> {
    const input = this.file === '-' ? process.stdin : createReadStream(this.file);
    const lines = new LineSplitter();
    try {
      for await (const text of input.setEncoding('utf8')) yield this.samplesIn(lines.add(text));
    } catch (error) {
      const [cause, fix] = READ_ERRORS[codeOf(error)] ?? [`cannot be read: ${messageOf(error)}`];
      throw new UserError('failed', `${this.file}: ${cause}`, fix);
    }
    yield this.samplesIn(lines.add('\n'));
  }

  private samplesIn(lines: string[]): Sample[] {
    return lines.flatMap((line) => {
      this.lineNumber++;
      const sample = parseTegrastatsLine(line);
      if (!sample && line.trim() !== '') {
        this.unreadableLines++;
        this.firstUnreadableLine ??= this.lineNumber;
      }
      return sample ?? [];
    });
  }
}
