import { emitKeypressEvents, type Key } from 'node:readline';
import { draw, type FleetView } from './table.js';

// The alternate screen, no cursor, and no wrapping, in case the terminal finds a character wider than we do.
const ENTER = '\x1b[?1049h\x1b[?25l\x1b[?7l';
const LEAVE = '\x1b[?7h\x1b[?25h\x1b[?1049l';
const FALLBACK_SIZE = { columns: 80, rows: 24 };
const HEADER_AND_FOOTER_LINES = 4;

/** The table in a terminal: redrawn in place, fitted to the window, and scrolled by the keys. */
export class Screen {
  private skipped = 0;
  private readonly leave = (): void => void process.stdout.write(LEAVE);

  constructor(
    private readonly view: () => FleetView,
    private readonly onQuit: () => void,
  ) {}

  start(): void {
    const { stdin, stdout } = process;
    stdout.write(ENTER);
    process.once('exit', this.leave);
    stdout.on('resize', () => this.show());
    if (stdin.isTTY) {
      emitKeypressEvents(stdin);
      stdin.setRawMode(true).on('keypress', (_, key: Key) => this.onKey(key));
    }
    this.show();
  }

  stop(): void {
    process.off('exit', this.leave);
    this.leave();
    if (process.stdin.isTTY) process.stdin.setRawMode(false).pause();
  }

  show(): void {
    const { stdout } = process;
    const { columns, rows } = this.size();
    const { lines, skipped } = draw(this.view(), {
      columns,
      rows,
      skipped: this.skipped,
      colour: stdout.hasColors(),
    });
    this.skipped = skipped;
    const below = lines.length < rows ? '\n\x1b[J' : '';
    stdout.write(`\x1b[H${lines.map((line) => `\x1b[2K${line}`).join('\n')}${below}`);
  }

  /** A serial console reports no size. */
  private size(): typeof FALLBACK_SIZE {
    const { columns, rows } = process.stdout;
    return columns > 0 && rows > 0 ? { columns, rows } : FALLBACK_SIZE;
  }

  private onKey({ name = '', ctrl }: Key): void {
    const page = Math.max(1, this.size().rows - HEADER_AND_FOOTER_LINES);
    const steps: Record<string, number> = {
      up: -1,
      down: 1,
      pageup: -page,
      pagedown: page,
      home: -Infinity,
      end: Infinity,
    };
    const step = steps[name];
    if (name === 'q' || (ctrl && name === 'c')) this.onQuit();
    if (step === undefined) return;
    this.skipped += step;
    this.show();
  }
}
