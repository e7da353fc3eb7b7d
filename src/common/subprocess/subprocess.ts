import { type ChildProcess, spawn } from 'node:child_process';
import type { Readable } from 'node:stream';
import { codeOf } from '../errors.js';

// This uses node:child_process directly. The daemon starts subprocesses from its first moment, so it would always load
// a library, and execa adds 0.2 s of CPU time and 2 MB of heap to its start without handling process groups.

/** How long to read on after the exit, since a process left in the background may keep the pipes open. */
const OUTPUT_GRACE_MS = 200;

export interface SubprocessOptions {
  env: NodeJS.ProcessEnv;
  /** The descriptor of a lock file. The subprocess inherits it as descriptor 3, and so shares the lock. */
  lockFd?: number;
  /** Sent over Node's IPC channel, on which the subprocess may respond once. */
  request?: object;
  /** Kills whatever the subprocess leaves running when it exits. */
  killGroupOnExit?: boolean;
}

export interface Exit {
  status: number | null;
  signal: NodeJS.Signals | null;
  /** The error code, such as `ENOENT`, if the program could not be started. */
  spawnError: string | null;
  response: unknown;
}

/**
 * Starts a program without a shell. Its stdin is empty, so a prompt neither waits nor gets a yes. It has its own process
 * group, so Ctrl-C does not interrupt it, and `kill` ends its children too.
 */
export class Subprocess {
  /** Never rejects. After `kill` it resolves even if the process survives, which `isRunning` then shows. */
  readonly ended: Promise<Exit>;
  private resolve!: (exit: Exit) => void;
  private child: ChildProcess | undefined;
  private response: unknown;
  private timer: NodeJS.Timeout | undefined;

  constructor([program = '', ...args]: string[], { env, lockFd, request, killGroupOnExit }: SubprocessOptions) {
    this.ended = new Promise((resolve) => {
      this.resolve = resolve;
    });
    try {
      this.child = spawn(program, args, {
        env,
        detached: true,
        stdio: ['ignore', 'pipe', 'pipe', lockFd ?? 'ignore', request ? 'ipc' : 'ignore'],
      });
    } catch (error) {
      // spawn throws some errors, such as ENOMEM, and emits the others.
      this.finish(codeOf(error));
      return;
    }
    this.child
      .on('error', (error) => this.finish(codeOf(error)))
      .on('message', (response) => {
        this.response = response;
      })
      .on('exit', () => {
        if (killGroupOnExit) this.killGroup();
        clearTimeout(this.timer);
        this.finishAfter(OUTPUT_GRACE_MS);
      })
      .on('close', () => this.finish());
    if (request && this.isRunning) this.child.send(request, () => {});
  }

  get pid(): number | undefined {
    return this.child?.pid;
  }

  /** stdout and stderr, as text. Empty if the program could not be started. */
  get streams(): Readable[] {
    return [this.child?.stdout, this.child?.stderr].flatMap((stream) => (stream ? [stream.setEncoding('utf8')] : []));
  }

  get isRunning(): boolean {
    return this.pid !== undefined && this.child?.exitCode === null && this.child.signalCode === null;
  }

  /** A process that is stuck in a driver survives SIGKILL, so `ended` waits only `graceMs` for it. */
  kill(graceMs: number): void {
    if (!this.isRunning) return;
    this.killGroup();
    if (!this.timer) this.finishAfter(graceMs);
  }

  private killGroup(): void {
    try {
      if (this.pid !== undefined) process.kill(-this.pid, 'SIGKILL');
    } catch {
      // The group has already ended.
    }
  }

  /** setImmediate lets pending output be read first, in case the event loop was blocked. */
  private finishAfter(delayMs: number): void {
    this.timer = setTimeout(() => setImmediate(() => this.finish()), delayMs);
  }

  /** Drops every handle, so that this process can exit even if the subprocess cannot. */
  private finish(spawnError: string | null = null): void {
    const { child, response } = this;
    clearTimeout(this.timer);
    for (const stream of this.streams) stream.destroy();
    child?.channel?.unref();
    child?.unref();
    this.resolve({ status: child?.exitCode ?? null, signal: child?.signalCode ?? null, spawnError, response });
  }
}
