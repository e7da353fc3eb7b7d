import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { describeProblem, type Problem } from '../../common/errors.js';
import type { Log } from '../../common/log/log.js';
import { packagePath } from '../../common/package.js';
import {
  describeUnkillable,
  HangDetector,
  KILL_GRACE_MS,
  LOAD_LIMITS,
  UNKILLABLE_FIX,
} from '../../common/subprocess/hang-detector.js';
import { describeExit } from '../../common/subprocess/programs.js';
import type { Settings } from '../../config/settings.js';
import { USE_ONNX_FIX } from '../../models/engine-file.js';
import { isEngineFile } from '../../models/model-file.js';
import { JPEG_PIPE_FD, jpegReader } from '../jpeg-pipe.js';
import type { FromVision, ModelRequest, ToVision, VisionEvents, VisionExit } from '../protocol.js';
import { CRASH_PIPE_FD, FRAME_LOOP_TAG, HEARTBEAT_MS, modelTag } from '../protocol.js';

export type LoadOutcome = Extract<FromVision, { type: 'ready' | 'refused' }> | { type: 'down'; exit: VisionExit };

interface VisionProcessOptions {
  log: Log;
  priority: Settings['latency']['priority'];
  /** Each message is emitted here, with its type as the event's name. */
  events: VisionEvents;
  /** Called once, as soon as the process has failed. It may not have exited yet. */
  onDown(exit: VisionExit): void;
  /** Called if the process survives SIGKILL. By default that is logged. */
  onUnkillable?(report: string): void;
}

const HANG_MS = 5000;
/** With a slow model, the process may be unresponsive for as long as a frame takes. */
const HANG_FRAMES = 10;
const STOP_DEADLINE_MS = 2000;
const STOPPED: VisionExit = { problem: { code: 'internal', cause: 'the vision process was stopped', fix: null } };

/** How Node.js is started for the vision process. */
export function visionNodeOptions(): { env: NodeJS.ProcessEnv; execArgv: string[] } {
  return {
    // A forwarded display breaks NVIDIA's EGL set-up. Each thread gets its own malloc arena, or frames would wait for
    // the lock of one whenever a busy board interrupts a low-priority thread that shares it.
    env: { ...process.env, DISPLAY: undefined, MALLOC_ARENA_MAX: '1000' },
    // bin/steadyframe.js gives the reason.
    execArgv: ['--single-threaded-gc'],
  };
}

/** One vision process, from its start to its end. It is killed when it hangs. */
export class VisionProcess {
  readonly exited: Promise<void>;
  private readonly child: ChildProcess;
  private hangMs: number | null = null;
  // Time is counted in checks, so that a stall of the daemon is not mistaken for a hang of the process.
  private silentMs = 0;
  private loading: HangDetector | null = null;
  /** Aborts when the process has proved unkillable. */
  private readonly unkillable = new AbortController();
  private down = false;
  private readonly cameraTags = new Map<string, number>();
  private readonly modelTags = new Map<string, number>();
  /** The loads that have no response yet. The first is in progress. */
  private readonly loads: { request: ModelRequest; resolve(outcome: LoadOutcome): void }[] = [];
  private crashedTag: number | undefined;

  constructor(private readonly options: VisionProcessOptions) {
    this.child = fork(packagePath('dist/vision/process/main.js'), [options.priority], {
      ...visionNodeOptions(),
      stdio: ['ignore', 'pipe', 'pipe', 'ipc', 'pipe', 'pipe'],
    });
    for (const input of [this.child.stdout, this.child.stderr]) {
      if (input) createInterface({ input }).on('line', (line) => line.trim() && options.log.info(`vision: ${line}`));
    }
    this.child.on('message', (message: FromVision) => this.receive(message));
    const readJpegs = jpegReader((response, jpeg) => this.down || options.events.emit('snapshot', response, jpeg));
    this.child.stdio[JPEG_PIPE_FD]?.on('data', readJpegs);
    this.child.stdio.at(CRASH_PIPE_FD)?.once('data', (tag: Buffer) => {
      this.crashedTag = tag.readUInt32LE();
    });
    this.child.on('error', (error) => this.crashed(`could not be run: ${error.message}`));
    this.exited = new Promise((resolve) => {
      this.child.on('close', (code, signal) => {
        this.crashed(describeExit(code, signal), this.locate(this.crashedTag));
        resolve();
      });
    });
  }

  get pid(): number | null {
    return this.child.pid ?? null;
  }

  /** Whether it has no model, and is loading none. */
  get isIdle(): boolean {
    return this.modelTags.size === 0 && this.loads.length === 0;
  }

  load(request: ModelRequest): Promise<LoadOutcome> {
    if (this.down) return Promise.resolve({ type: 'down', exit: STOPPED });
    this.loading ??= new HangDetector(this.child.pid, LOAD_LIMITS);
    this.send({ type: 'load', request });
    return new Promise((resolve) => this.loads.push({ request, resolve }));
  }

  unload(name: string): void {
    this.modelTags.delete(name);
    this.send({ type: 'unload', name });
  }

  send(message: ToVision): void {
    // A closed channel means that the process is exiting, which the close event reports.
    this.child.send(message, () => {});
  }

  async stop(): Promise<void> {
    this.markDown(STOPPED);
    if (this.hangMs === null) this.kill();
    else this.send({ type: 'stop' });
    const deadline = setTimeout(() => this.kill(), STOP_DEADLINE_MS);
    if (!this.unkillable.signal.aborted) await Promise.race([this.exited, once(this.unkillable.signal, 'abort')]);
    clearTimeout(deadline);
    // A child that cannot be killed must not keep this process from exiting.
    for (const stream of this.child.stdio) stream?.destroy();
    this.child.channel?.unref();
    this.child.unref();
  }

  private receive(message: FromVision): void {
    // It finishes its pictures and clips while it stops.
    if (message.type === 'media') this.options.events.emit('media', message);
    if (this.down || message.type === 'media') return;
    this.silentMs = 0;
    this.loading?.recordActivity();
    const { log, events } = this.options;
    switch (message.type) {
      case 'log':
        log[message.level](message.message);
        break;
      case 'failed':
        this.crashed(`failed: ${describeProblem(message.problem)}`, message);
        break;
      case 'ready':
        this.modelTags.set(message.name, message.tag);
        this.hangMs = Math.max(this.hangMs ?? HANG_MS, HANG_FRAMES * message.ready.frameMs);
        this.onLoadEnded(message);
        break;
      case 'refused':
        this.onLoadEnded(message);
        break;
      case 'opening':
        this.cameraTags.set(message.camera, message.tag);
        break;
      case 'heartbeat':
        if (message.loop.busyForMs > (this.hangMs ?? HANG_MS))
          this.crashed('hung in the middle of a frame', this.locate(modelTag(message.loop.busyModel)));
        break;
      case 'model_failed':
      case 'result':
      case 'camera':
      case 'blind':
      case 'coverage':
      case 'zero_copy':
        break;
      default:
        log.error(`ignoring a vision message of unknown type ${(message satisfies never as FromVision).type}`);
        return;
    }
    if (!this.down) events.emit(message.type, message as never);
  }

  private onLoadEnded(outcome: LoadOutcome): void {
    this.loads.shift()?.resolve(outcome);
    this.loading = this.loads.length > 0 ? new HangDetector(this.child.pid, LOAD_LIMITS) : null;
  }

  /** Call it every HEARTBEAT_MS. */
  check(): void {
    if (this.down) return;
    // While it loads a model it may be unable to respond, so its progress is read from /proc.
    if (this.loading?.hasHungAfter(HEARTBEAT_MS)) this.fail({ problem: this.loadHang() });
    this.silentMs += HEARTBEAT_MS;
    if (this.hangMs !== null && this.silentMs > this.hangMs) this.crashed('stopped answering');
  }

  private locate(threadTag: number | undefined): Omit<VisionExit, 'problem'> {
    const ownerIn = (tags: Map<string, number>): string | undefined =>
      [...tags].find(([, tag]) => tag === threadTag)?.[0];
    const [camera, model] = [ownerIn(this.cameraTags), ownerIn(this.modelTags)];
    if (camera !== undefined) return { part: { camera } };
    return model !== undefined || threadTag === FRAME_LOOP_TAG ? { part: 'frame_loop', model } : {};
  }

  private loadHang(): Problem {
    const cause = 'the vision process hung while loading the model';
    return isEngineFile(this.loads[0]?.request.model.file ?? '')
      ? { code: 'internal', cause: `${cause}, as an engine from another GPU can make it`, fix: USE_ONNX_FIX }
      : { code: 'internal', cause, fix: null };
  }

  private kill(): void {
    this.child.kill('SIGKILL');
    const grace = setTimeout(() => {
      const report = `${describeUnkillable('the vision process', this.child.pid)}; ${UNKILLABLE_FIX}`;
      if (!this.unkillable.signal.aborted) (this.options.onUnkillable ?? this.options.log.error)(report);
      this.unkillable.abort();
    }, KILL_GRACE_MS);
    void this.exited.then(() => clearTimeout(grace));
  }

  private crashed(how: string, { part, model }: Omit<VisionExit, 'problem'> = {}): void {
    this.fail({ problem: { code: 'internal', cause: `the vision process ${how}`, fix: null }, part, model });
  }

  private fail({ problem, part, model }: VisionExit): void {
    if (this.down) return;
    // A model warms up on a frame loop of its own.
    const loading = typeof part === 'object' || model !== undefined ? undefined : this.loads[0]?.request.name;
    const exit = loading === undefined ? { problem, part, model } : { problem, model: loading };
    this.markDown(exit);
    this.kill();
    this.options.onDown(exit);
  }

  private markDown(exit: VisionExit): void {
    this.down = true;
    for (const { resolve } of this.loads.splice(0)) resolve({ type: 'down', exit });
  }
}
