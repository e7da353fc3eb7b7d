import { type ChildProcess, fork } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import type { Log } from '../log/log.js';
import { packagePath } from '../package.js';
import { type FromVision, HEARTBEAT_MS, type ToVision, type VisionSetup } from '../vision/protocol.js';

export interface VisionExit {
  reason: string;
  /** Set when the process blamed the model or the settings. */
  exitCode: number | null;
}

export interface VisionProcessOptions {
  setup: VisionSetup;
  log: Log;
  onMessage(message: FromVision): void;
  /** Called once, as soon as the process is known to be of no more use. It may not be gone yet. */
  onDown(exit: VisionExit): void;
}

const HANG_MS = 5000;
/** A slow network keeps the process from answering for as long as a frame takes. */
const HANG_FRAMES = 10;
const LOAD_HANG_MS = 10_000;
const LOAD_DEADLINE_MS = 300_000;
const STOP_DEADLINE_MS = 2000;

/** Its page faults and CPU time, which move for as long as it does any work. */
function workDone(pid: number | undefined): string {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
    return stat.slice(stat.lastIndexOf(')')).split(' ').slice(8, 14).join();
  } catch {
    return '';
  }
}

/** One life of the vision process. It is killed when it hangs. */
export class VisionProcess {
  readonly exited: Promise<void>;
  private readonly child: ChildProcess;
  private hangMs: number | null = null;
  // Time is counted in checks, so that a daemon which was itself held up blames nobody.
  private ageMs = 0;
  private silentMs = 0;
  private lastWork = '';
  private down = false;

  constructor(private readonly options: VisionProcessOptions) {
    // A forwarded display breaks NVIDIA's EGL set-up. More malloc arenas would only hold more memory.
    const env = { MALLOC_ARENA_MAX: '2', ...process.env, DISPLAY: undefined };
    this.child = fork(packagePath('dist/vision/process.js'), {
      env,
      execArgv: [],
      stdio: ['ignore', 'pipe', 'pipe', 'ipc'],
    });
    for (const input of [this.child.stdout, this.child.stderr]) {
      if (input) createInterface({ input }).on('line', (line) => line.trim() && options.log.info(`vision: ${line}`));
    }
    this.child.on('message', (message: FromVision) => this.receive(message));
    this.child.on('error', (error) => this.giveUp(`could not be run: ${error.message}`));
    this.exited = new Promise((resolve) => {
      this.child.on('close', (code, signal) => {
        this.giveUp(signal ? `was ended by ${signal}` : `exited with status ${code}`);
        resolve();
      });
    });
    this.send({ type: 'start', setup: options.setup });
  }

  get pid(): number | null {
    return this.child.pid ?? null;
  }

  send(message: ToVision): void {
    // A closed channel means that the process is going, which is reported when it has gone.
    this.child.send(message, () => {});
  }

  async stop(): Promise<void> {
    this.down = true;
    if (this.hangMs === null) this.child.kill('SIGKILL');
    else this.send({ type: 'stop' });
    const deadline = setTimeout(() => this.child.kill('SIGKILL'), STOP_DEADLINE_MS);
    await this.exited;
    clearTimeout(deadline);
  }

  private receive(message: FromVision): void {
    if (this.down) return;
    this.silentMs = 0;
    if (message.type === 'ready') this.hangMs = Math.max(HANG_MS, HANG_FRAMES * message.frameMs);
    if (message.type === 'failed') {
      this.giveUp(message.exitCode === null ? `failed: ${message.message}` : message.message, message.exitCode);
    } else if (message.type === 'heartbeat' && message.loop.busyForMs > (this.hangMs ?? HANG_MS)) {
      this.giveUp('hung in the middle of a frame');
    } else {
      this.options.onMessage(message);
    }
  }

  /** Call it every HEARTBEAT_MS. */
  check(): void {
    if (this.down) return;
    this.ageMs += HEARTBEAT_MS;
    this.silentMs += HEARTBEAT_MS;
    if (this.hangMs !== null) {
      if (this.silentMs > this.hangMs) this.giveUp('stopped answering');
      return;
    }
    // While it loads a model it cannot answer, so the kernel's word has to do.
    const work = workDone(this.child.pid);
    if (work !== this.lastWork) this.silentMs = 0;
    this.lastWork = work;
    if (this.silentMs > LOAD_HANG_MS || this.ageMs > LOAD_DEADLINE_MS) this.giveUp('hung while loading the model');
  }

  private giveUp(reason: string, exitCode: number | null = null): void {
    if (this.down) return;
    this.down = true;
    this.child.kill('SIGKILL');
    this.options.onDown({ reason, exitCode });
  }
}
