import { Backoff } from '../common/backoff.js';
import { LineSplitter } from '../common/subprocess/line-splitter.js';
import { describeExit, findProgram, outputTail } from '../common/subprocess/programs.js';
import { Subprocess } from '../common/subprocess/subprocess.js';

const MAX_RETRY_MS = 30_000;
const STOP_GRACE_MS = 1000;
/** Each wrapper execs the next program, so there is still only one process. */
const WRAPPERS: FeedOptions['command'][] = [
  // A program with nothing to print would never notice that the daemon was killed.
  ['setpriv', '--pdeathsig', 'KILL'],
  // Some releases buffer their output when it goes to a pipe.
  ['stdbuf', '-oL'],
];

export interface FeedOptions {
  command: [program: string, ...args: string[]];
  env: NodeJS.ProcessEnv;
  firstRetryMs: number;
  /** How long it may go without a usable line. Null for a program that may have nothing to print. */
  silenceMs: number | null;
  /** Returns whether the line was usable. */
  onLine(line: string): boolean;
  /** Called when the program fails, unless it failed in the same way the time before. */
  onFailure(cause: string): void;
}

/** Runs a program that prints readings line by line, and restarts it when it exits or stops printing. */
export class Feed {
  private readonly backoff: Backoff;
  private child: Subprocess | null = null;
  private retry: NodeJS.Timeout | undefined;
  private stopped = false;
  private lastFailure: string | null = null;

  constructor(private readonly options: FeedOptions) {
    this.backoff = new Backoff(options.firstRetryMs, MAX_RETRY_MS);
  }

  start(): void {
    void this.runOnce().then((failure) => {
      if (this.stopped) return;
      this.retry = setTimeout(() => this.start(), this.backoff.nextDelayMs());
      if (failure !== this.lastFailure) this.options.onFailure(`${this.options.command[0]} ${failure}`);
      this.lastFailure = failure;
    });
  }

  /** Kills only its own process. `tegrastats --stop` would end every tegrastats on the board. */
  async stop(): Promise<void> {
    this.stopped = true;
    clearTimeout(this.retry);
    this.child?.kill(STOP_GRACE_MS);
    await this.child?.ended;
  }

  /** Resolves with the reason why the program ended. */
  private async runOnce(): Promise<string> {
    const { command, env, silenceMs, onLine } = this.options;
    // Otherwise processes that are stuck in a driver would pile up.
    if (this.child?.isRunning) return `(pid ${this.child.pid}) cannot be killed`;
    const program = findProgram(command[0], env);
    if (!program) return 'is not on PATH';
    const wrappers = WRAPPERS.filter(([wrapper]) => findProgram(wrapper, env)).flat();
    const child = new Subprocess([...wrappers, program, ...command.slice(1)], { env });
    this.child = child;

    let timeout: string | undefined;
    const onSilence = (): void => {
      timeout = `printed no readable line for ${(silenceMs ?? 0) / 1000} s`;
      child.kill(STOP_GRACE_MS);
    };
    const silence = silenceMs === null ? undefined : setTimeout(onSilence, silenceMs).unref();
    const lines = new LineSplitter();
    const [stdout, stderr] = child.streams;
    let errorText = '';
    stderr?.on('data', (text: string) => {
      errorText = outputTail(text);
    });
    stdout?.on('data', (text: string) => {
      for (const line of lines.add(text)) {
        if (onLine(line)) {
          silence?.refresh();
          this.backoff.reset();
          this.lastFailure = null;
          errorText = '';
        } else if (line.trim()) {
          errorText = outputTail(line);
        }
      }
    });

    const { status, signal, spawnError } = await child.ended;
    clearTimeout(silence);
    if (spawnError) return `cannot be run (${spawnError})`;
    return `${timeout ?? describeExit(status, signal)}${errorText && ` (it printed: ${errorText})`}`;
  }
}
