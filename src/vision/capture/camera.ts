import { Backoff } from '../../common/backoff.js';
import { describeProblem, type Problem, problemOf, UserError } from '../../common/errors.js';
import type { Log } from '../../common/log/log.js';
import { monotonicMs } from '../../common/time.js';
import type { CameraSettings } from '../../config/settings.js';
import { parseSource, type Source } from '../../config/source.js';
import type { Addon, CameraCounters, Capture, CaptureEvent, CaptureFault, Loop } from '../addon.js';
import { isImageFile } from '../images/image-file.js';
import type { CameraReport } from '../protocol.js';
import type { BlindCheck } from './blind-check.js';
import { type CameraAccess, CameraLogin } from './camera-login.js';
import {
  anotherPipelineMayWork,
  copyingMayWork,
  explainFault,
  explainTruncation,
  gstreamerMessage,
  unexpectedEnd,
} from './faults.js';
import { HttpSource } from './http-source.js';
import { imageFileCandidate } from './image-route.js';
import {
  type Candidate,
  candidatesFor,
  frameTimeoutMs,
  hasNvidiaDecoder,
  imageRepeater,
  pollIntervalMs,
  withNvmmOutput,
} from './pipelines.js';
import { RecordingPosition } from './recording-position.js';
import { type GpuRole, ZeroCopy, type ZeroCopyReport } from './zero-copy.js';

export interface CameraOptions {
  name: string;
  settings: CameraSettings;
  addon: Addon;
  loop: Loop;
  log: Log;
  onReport(report: CameraReport): void;
  /** GStreamer or a driver does not return, so only a new process can free the camera. */
  onStuck(): void;
  /** Without it there is no GPU, and frames are copied. */
  gpuRole?(): GpuRole;
  onZeroCopy?(status: ZeroCopyReport): void;
  blindCheck?: BlindCheck | undefined;
  /** The delays between rebuilds, also after a refused login. A soak test has no time for the usual ones. */
  backoff?: Backoff;
}

/** One try at opening the source. */
interface Attempt {
  route: Candidate;
  /** What to try if this route does not work. */
  others: Candidate[];
  /** Why the hardware route before this one was given up, if it was. */
  skipped: string | null;
  inNvmm: boolean;
  /** How this route has just failed in NVMM. If it works now, zero-copy was to blame. */
  nvmmFault: string | null;
}

type Event<Type> = CaptureEvent & { type: Type };

const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 5000;
/** A stream that breaks sooner than this keeps its back-off. */
const STEADY_AFTER_MS = 10_000;
/** A network stream shows nothing until its next key frame, and a CSI sensor is slow to start. */
const SLOW_START_MS = 10_000;
const STUCK_AFTER_MS = 30_000;
/** A file of one frame would otherwise loop as fast as pipelines can be built. */
const SHORTEST_LOOP_MS = 100;
/** Time for a file's last frame to have its turn. */
const LAST_FRAME_MS = 2000;

/** Keeps one camera's pipeline alive: rebuilds it after an error, an end or silence, for ever. */
export class Camera {
  readonly id: number;
  readonly zeroCopy: ZeroCopy;
  readonly blindCheck: BlindCheck | undefined;
  private readonly source: Source;
  private readonly login: CameraLogin | null;
  private readonly backoff: Backoff;
  private access: CameraAccess | null = null;
  private position = new RecordingPosition();
  private capture: Capture | null = null;
  private http: HttpSource | null = null;
  private droppedJpegs = 0;
  private allTracks = false;
  private timer: NodeJS.Timeout | undefined;
  private afterClose: () => void = () => {};
  private afterStop: () => void = () => {};
  private stopped: Promise<void> | null = null;
  private streamingSinceMs: number | null = null;
  private toldOfDamage = false;
  private hasStreamed = false;
  private wasLost = false;
  private lastNews = '';

  constructor(private readonly options: CameraOptions) {
    const { settings, loop, gpuRole = () => 'none', onZeroCopy = () => {} } = options;
    this.zeroCopy = new ZeroCopy({ settings, gpuRole, onStatus: onZeroCopy });
    this.blindCheck = options.blindCheck;
    this.source = parseSource(settings.source);
    this.login = 'url' in this.source ? new CameraLogin(this.source, settings) : null;
    this.backoff = options.backoff ?? new Backoff(FIRST_RETRY_MS, LONGEST_RETRY_MS);
    this.id = loop.addCamera({
      minIntervalMs: settings.max_fps === 'all' ? 0 : 1000 / settings.max_fps,
      triggered: settings.mode === 'trigger',
    });
  }

  /** `position` may come from an earlier camera of the same name. */
  start(position = this.position): void {
    const { settings, addon } = this.options;
    this.position = position;
    try {
      this.access = this.login?.read() ?? null;
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      this.lose(problemOf(error))();
      return;
    }
    if (this.source.kind === 'file' && isImageFile(this.source.path)) this.openImage(this.source.path);
    else this.tryRoutes(candidatesFor({ ...this.source, ...this.access }, settings, addon.hasElement), null);
  }

  counters(): CameraCounters {
    const { frames, dropped, ...rest } = this.options.loop.counters(this.id);
    return { ...rest, frames: frames + this.droppedJpegs, dropped: dropped + this.droppedJpegs };
  }

  /** Settles when the pipeline is down. The camera cannot be started again. */
  stop(): Promise<void> {
    this.stopped ??= new Promise((resolve) => {
      clearTimeout(this.timer);
      this.afterStop = resolve;
      if (!this.capture) return resolve();
      this.after(STUCK_AFTER_MS, this.options.onStuck);
      this.http?.stop();
      this.capture.stop();
    });
    return this.stopped;
  }

  private openImage(path: string): void {
    imageFileCandidate(path, imageRepeater(this.options.settings)).then(
      (route) => this.tryRoutes([route], null),
      (error) => this.stopped || this.lose(problemOf(error))(),
    );
  }

  private tryRoutes([route, ...others]: Candidate[], skipped: string | null, nvmmFault: string | null = null): void {
    if (!route || this.stopped) return;
    const { addon, loop, settings } = this.options;
    const silenceTimeoutMs = frameTimeoutMs(settings);
    const firstFrameTimeoutMs = silenceTimeoutMs + SLOW_START_MS;
    const nvmmModule = nvmmFault === null ? this.zeroCopy.begin(route) : undefined;
    const attempt = { route, others, skipped, inNvmm: nvmmModule !== undefined, nvmmFault };
    const spec = {
      pipeline: attempt.inNvmm ? withNvmmOutput(route) : route.pipeline,
      nvmmModule,
      sampler: this.blindCheck?.sampler,
      rotateDeg: settings.rotate_deg,
      silenceTimeoutMs,
      firstFrameTimeoutMs,
      lockStep: false,
      trusted: this.access?.trusted,
      allTracks: this.allTracks,
      takesJpegs: this.source.kind === 'http',
      skipFrames: this.position.resume(settings.source),
    };
    this.streamingSinceMs = null;
    this.after(firstFrameTimeoutMs + STUCK_AFTER_MS, this.options.onStuck);
    this.capture = new addon.Capture(spec, loop, this.id, (event) => this.onEvent(event, attempt));
    if (spec.takesJpegs && this.access) this.http = this.feed(this.capture, this.access);
  }

  private feed(capture: Capture, access: CameraAccess): HttpSource {
    return new HttpSource({
      access,
      pollIntervalMs: pollIntervalMs(this.options.settings),
      digestAuthorization: this.options.addon.digestAuthorization,
      onJpeg: (jpeg) => {
        if (capture.pushJpeg(jpeg)) this.droppedJpegs++;
      },
      onFault: (kind, message) => capture.fail(kind, message),
    });
  }

  private onEvent(event: CaptureEvent, attempt: Attempt): void {
    if ('position' in event && event.position !== undefined) this.position.reached(event.position);
    if (event.type === 'closed') {
      clearTimeout(this.timer);
      this.capture = null;
      if (this.stopped) this.afterStop();
      else this.afterClose();
    } else if (this.stopped) {
      return;
    } else if (event.type === 'streaming') {
      this.onStreaming(event, attempt);
    } else {
      this.http?.stop();
      this.after(STUCK_AFTER_MS, this.options.onStuck);
      this.afterClose = event.type === 'ended' ? this.onEnded(event, attempt) : this.onFault(event, attempt);
    }
  }

  private onStreaming({ width, height, decoder }: Event<'streaming'>, attempt: Attempt): void {
    clearTimeout(this.timer);
    this.streamingSinceMs = monotonicMs();
    this.login?.accepted();
    // In the same words as at the start, the log would take a return for a repeat and hold it back.
    const news = `is streaming${this.wasLost ? ' again' : ''} at ${width}x${height}${this.how(decoder, attempt)}`;
    this.tell(attempt.skipped ? 'warn' : 'info', news);
    this.hasStreamed = true;
    if (attempt.nvmmFault) this.zeroCopy.giveUp(`the pipeline gives no frame in GPU memory (${attempt.nvmmFault})`);
    else this.zeroCopy.onStreaming(attempt.route, attempt.inNvmm);
    const start = this.position.save();
    start.frames -= this.options.loop.counters(this.id).frames;
    this.options.onReport({ state: 'streaming', width, height, decoder: decoder || null, start });
    this.capture?.permitFrame();
  }

  private how(decoder: string, { skipped }: Attempt): string {
    if (decoder.startsWith('nv')) return `, decoded by ${decoder}`;
    const work = decoder === '' ? 'converted in software' : `decoded in software by ${decoder}`;
    if (skipped) return `, ${work} (NVIDIA's elements failed: ${skipped})`;
    if (decoder === '') return '';
    if (this.options.settings.decoder === 'software') return `, ${work} (as configured)`;
    return hasNvidiaDecoder(this.options.addon.hasElement)
      ? `, ${work} (NVIDIA's decoder does not take this source)`
      : `, ${work} (NVIDIA's elements are not installed)`;
  }

  // These two report the news at once, and give what to do once the pipeline is down.

  private onEnded({ receivedData, playedFraction, position }: Event<'ended'>, attempt: Attempt): () => void {
    const sinceMs = this.streamingSinceMs;
    if (sinceMs === null) return this.onFault(unexpectedEnd('the stream ended with no frame', receivedData), attempt);
    const isRecording = this.source.kind === 'file' || position !== undefined;
    if (!isRecording) return this.onFault(unexpectedEnd('the stream ended', receivedData), attempt);
    return this.endRecording(sinceMs, playedFraction ? describeProblem(explainTruncation(playedFraction)) : null);
  }

  private endRecording(sinceMs: number, damage: string | null): () => void {
    const { name, settings, loop, log } = this.options;
    if (damage && !this.toldOfDamage) log.warn(`camera ${name}: ${damage}`);
    this.toldOfDamage = damage !== null;
    this.position.rewind();
    if (settings.loop)
      return () => this.after(Math.max(0, sinceMs + SHORTEST_LOOP_MS - monotonicMs()), () => this.start());
    this.tell('info', 'has reached the end of its file');
    this.options.onReport({ state: 'ended' });
    // While the loop expects this camera's next frame at any moment, it holds back the wake-ups of the others.
    return () => this.after(LAST_FRAME_MS, () => loop.interrupt(this.id));
  }

  private onFault(fault: CaptureFault, { route, others, skipped, inNvmm }: Attempt): () => void {
    // The camera itself is well, so it is not reported lost.
    if (fault.kind === 'zero_copy') {
      this.zeroCopy.giveUp(fault.message);
      return () => this.tryRoutes([route, ...others], skipped);
    }
    // Some servers, gst-rtsp-server among them, may send no video unless their other tracks are set up too.
    if (fault.hasOtherTracks && !fault.receivedData && fault.kind !== 'unauthorised') {
      this.allTracks = !this.allTracks;
      if (this.allTracks) return () => this.tryRoutes([route, ...others], skipped);
    }
    if (inNvmm && this.streamingSinceMs === null && copyingMayWork(fault)) {
      return () => this.tryRoutes([route, ...others], skipped, gstreamerMessage(fault));
    }
    if (this.streamingSinceMs === null && others.length > 0 && anotherPipelineMayWork(fault)) {
      return () => this.tryRoutes(others, route.hardware ? fault.message.replace(/\.$/, '') : null);
    }
    if (this.streamingSinceMs !== null && fault.position && this.position.failsAgainAt(fault.position)) {
      const damage = `it stops after ${fault.position} frames, as ${describeProblem(explainFault(this.source, fault))}`;
      return this.endRecording(this.streamingSinceMs, damage);
    }
    const pauseMs = fault.kind === 'unauthorised' ? this.login?.refused() : undefined;
    if (pauseMs === 0) return () => this.start();
    return this.lose(explainFault(this.source, fault), this.options.backoff ? undefined : pauseMs);
  }

  private lose(problem: Problem, pauseMs?: number): () => void {
    if (this.streamingSinceMs !== null && monotonicMs() - this.streamingSinceMs > STEADY_AFTER_MS) this.backoff.reset();
    this.wasLost = this.hasStreamed;
    this.options.loop.interrupt(this.id);
    this.tell('warn', `is lost: ${describeProblem(problem)}`);
    this.options.onReport({ state: 'lost', problem });
    return () => this.after(pauseMs ?? this.backoff.nextDelayMs(), () => this.start());
  }

  /** A camera that stays away for a week says so once. */
  private tell(level: 'info' | 'warn', news: string): void {
    if (news !== this.lastNews) this.options.log[level](`camera ${this.options.name} ${news}`);
    this.lastNews = news;
  }

  private after(delayMs: number, action: () => void): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(action, delayMs);
  }
}
