import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { Backoff } from '../common/backoff.js';
import type { Log } from '../common/log/log.js';
import { LineSplitter } from '../common/subprocess/line-splitter.js';
import { describeExit, findProgram, outputTail } from '../common/subprocess/programs.js';

const LONGEST_RETRY_MS = 30_000;
/** Each becomes the next program, so there is still one child. */
const WRAPPERS: FeedOptions['command'][] = [
  // A program with nothing to print would never notice that the daemon was killed.
  ['setpriv', '--pdeathsig', 'KILL'],
  // Some releases hold their output back in a pipe.
  ['stdbuf', '-oL'],
];

export interface FeedOptions {
  command: [program: string, ...args: string[]];
  env: NodeJS.ProcessEnv;
  log: Log;
  firstRetryMs: number;
  /** How long it may go without a usable line. Null for a program that may have nothing to say. */
  silenceMs: number | null;
  /** Says whether the line was usable. */
  onLine(line: string): boolean;
}

/** Keeps one child running that prints a line now and then, and starts it again when it dies or falls silent. */
export class Feed {
  private readonly backoff: Backoff;
  private child: ChildProcess | null = null;
  private retry: NodeJS.Timeout | undefined;
  private stopped = false;
  private lastTrouble: string | null = null;

  constructor(private readonly options: FeedOptions) {
    this.backoff = new Backoff(options.firstRetryMs, LONGEST_RETRY_MS);
  }

  start(): void {
    const {
      command: [name, ...args],
      env,
    } = this.options;
    const program = findProgram(name, env);
    if (!program) {
      this.startLater('is not on PATH');
      return;
    }
    const [first = program, ...rest] = [
      ...WRAPPERS.filter(([wrapper]) => findProgram(wrapper, env)).flat(),
      program,
      ...args,
    ];
    try {
      this.watch(spawn(first, rest, { env, stdio: ['ignore', 'pipe', 'pipe'] }));
    } catch (error) {
      // spawn throws when memory or descriptors run out, which is when the board most needs watching.
      this.startLater(`cannot be run (${(error as NodeJS.ErrnoException).code})`);
    }
  }

  /** Signals only its own child: `tegrastats --stop` would end everybody's. */
  async stop(): Promise<void> {
    this.stopped = true;
    clearTimeout(this.retry);
    const { child } = this;
    if (!child?.kill('SIGKILL')) return;
    // A process that is stuck in a driver outlasts SIGKILL.
    await once(child, 'exit', { signal: AbortSignal.timeout(1000) }).catch(() => child.unref());
    child.stdout?.destroy();
    child.stderr?.destroy();
  }

  private watch(child: ChildProcess): void {
    const { silenceMs, onLine } = this.options;
    const lines = new LineSplitter();
    let complaint = '';
    let ownReason: string | null = null;
    const endSilentChild = (): void => {
      ownReason = `gave no readable line for ${(silenceMs ?? 0) / 1000} s`;
      child.kill('SIGKILL');
    };
    const silence = silenceMs === null ? undefined : setTimeout(endSilentChild, silenceMs).unref();
    const ended = (how: string): void => {
      if (this.child !== child) return;
      this.child = null;
      clearTimeout(silence);
      child.stdout?.destroy();
      child.stderr?.destroy();
      this.startLater(`${ownReason ?? how}${complaint && ` (it said: ${complaint})`}`);
    };
    this.child = child;
    child.on('error', ({ code }: NodeJS.ErrnoException) => ended(`cannot be run (${code})`));
    child.on('exit', (status, signal) => setImmediate(ended, describeExit(status, signal)));
    child.stderr?.setEncoding('utf8').on('data', (text: string) => {
      complaint = outputTail(text);
    });
    child.stdout?.setEncoding('utf8').on('data', (text: string) => {
      for (const line of lines.add(text)) {
        if (onLine(line)) {
          silence?.refresh();
          this.backoff.reset();
          this.lastTrouble = null;
          complaint = '';
        } else if (line.trim()) {
          complaint = outputTail(line);
        }
      }
    });
  }

  private startLater(trouble: string): void {
    if (this.stopped) return;
    const { command, log } = this.options;
    if (trouble !== this.lastTrouble) {
      log.warn(
        `${command[0]} ${trouble}; its readings are missing until it can be started again, and detection goes on`,
      );
    }
    this.lastTrouble = trouble;
    this.retry = setTimeout(() => this.start(), this.backoff.nextDelayMs());
  }
}
