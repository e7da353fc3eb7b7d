import { Backoff } from '../backoff.js';
import { monotonicMs } from '../clock.js';
import type { CameraSettings } from '../config/settings.js';
import { parseSource, type Source } from '../config/source.js';
import type { Log } from '../log/log.js';
import type { Addon, Capture, CaptureEvent, CaptureFault, Loop } from './addon.js';
import { anotherRouteMayWork, explainFault } from './capture-faults.js';
import { nvidiaDecodes, type Route, routesFor } from './pipelines.js';
import type { CameraReport } from './protocol.js';

export interface CameraOptions {
  name: string;
  settings: CameraSettings;
  addon: Addon;
  loop: Loop;
  log: Log;
  onReport(report: CameraReport): void;
  /** GStreamer or a driver does not return, so only a new process can free the camera. */
  onStuck(): void;
}

const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 5000;
/** A stream that breaks sooner than this keeps its back-off. */
const STEADY_AFTER_MS = 10_000;
/** A network stream shows nothing until its next key frame, and a CSI sensor is slow to start. */
const SLOW_START_MS = 10_000;
const STUCK_AFTER_MS = 30_000;

/** Keeps one camera's pipeline alive: rebuilds it after an error, an end or silence, for ever. */
export class Camera {
  readonly id: number;
  private source: Source;
  private readonly backoff = new Backoff(FIRST_RETRY_MS, LONGEST_RETRY_MS);
  private capture: Capture | null = null;
  private timer: NodeJS.Timeout | undefined;
  private afterClose: () => void = () => {};
  private streamingSinceMs: number | null = null;
  private lastNews = '';

  constructor(private readonly options: CameraOptions) {
    const { settings, loop } = options;
    this.source = parseSource(settings.source);
    this.id = loop.addCamera({
      minIntervalMs: settings.max_fps === 'all' ? 0 : 1000 / settings.max_fps,
      triggered: settings.mode === 'trigger',
    });
  }

  start(): void {
    this.open(routesFor(this.source, this.options.settings, this.options.addon.hasElement), null);
  }

  stop(): Promise<void> {
    clearTimeout(this.timer);
    return new Promise((resolve) => {
      this.afterClose = resolve;
      const capture = this.capture;
      this.capture = null;
      if (capture) capture.stop();
      else resolve();
    });
  }

  /** `skipped` is why the hardware route was given up, if it was. */
  private open([route, ...others]: Route[], skipped: string | null): void {
    if (!route) return;
    const { addon, loop, settings } = this.options;
    const silenceTimeoutMs = settings.timeout_s * 1000;
    const firstFrameTimeoutMs = silenceTimeoutMs + SLOW_START_MS;
    const spec = {
      pipeline: route.pipeline,
      rotateDeg: settings.rotate_deg,
      silenceTimeoutMs,
      firstFrameTimeoutMs,
      lockStep: false,
    };
    this.streamingSinceMs = null;
    this.after(firstFrameTimeoutMs + STUCK_AFTER_MS, this.options.onStuck);
    this.capture = new addon.Capture(spec, loop, this.id, (event) => {
      if (event.type === 'closed') {
        clearTimeout(this.timer);
        this.capture = null;
        this.afterClose();
      } else if (!this.capture) {
        return;
      } else if (event.type === 'streaming') {
        this.onStreaming(event, route, skipped);
      } else {
        this.after(STUCK_AFTER_MS, this.options.onStuck);
        this.afterClose = event.type === 'ended' ? this.onEnded() : this.onFault(event, route, others, skipped);
      }
    });
  }

  private onStreaming(event: CaptureEvent & { type: 'streaming' }, route: Route, skipped: string | null): void {
    const { width, height, decoder } = event;
    clearTimeout(this.timer);
    this.streamingSinceMs = monotonicMs();
    const inSoftware = decoder !== '' && !decoder.startsWith('nv');
    const how = inSoftware
      ? `, decoded in software by ${decoder} (${this.whySoftware(route, skipped)})`
      : decoder && `, decoded by ${decoder}`;
    this.tell(skipped ? 'warn' : 'info', `is streaming at ${width}x${height}${how}`);
    this.options.onReport({ state: 'streaming', width, height, decoder: decoder || null });
  }

  private whySoftware(route: Route, skipped: string | null): string {
    if (skipped) return `NVIDIA's elements failed: ${skipped}`;
    if (this.options.settings.decoder === 'software') return 'as configured';
    return route.hardware || nvidiaDecodes(this.options.addon.hasElement)
      ? "NVIDIA's decoder does not take this source"
      : "NVIDIA's elements are not installed";
  }

  // These two report the news at once, and give what to do once the pipeline is down.

  private onEnded(): () => void {
    if (this.source.kind !== 'file' || this.streamingSinceMs === null) return this.lose('its stream ended');
    if (this.options.settings.loop) return () => this.start();
    this.tell('info', 'has reached the end of its file');
    this.options.onReport({ state: 'ended' });
    return () => {};
  }

  private onFault(fault: CaptureFault, route: Route, others: Route[], skipped: string | null): () => void {
    if (this.streamingSinceMs === null && others.length > 0 && anotherRouteMayWork(fault)) {
      return () => this.open(others, route.hardware ? fault.message : skipped);
    }
    const reason = explainFault(this.source, fault);
    // A password such as a%41 may have been meant as typed. The two readings take turns.
    if (fault.kind === 'unauthorised' && this.source.kind === 'rtsp' && this.source.rawPassword) {
      this.source = { ...this.source, password: this.source.rawPassword, rawPassword: this.source.password ?? '' };
    }
    return this.lose(reason);
  }

  private lose(error: string): () => void {
    if (this.streamingSinceMs !== null && monotonicMs() - this.streamingSinceMs > STEADY_AFTER_MS) this.backoff.reset();
    this.options.loop.interrupt(this.id);
    this.tell('warn', `is lost: ${error}`);
    this.options.onReport({ state: 'lost', error });
    return () => this.after(this.backoff.nextDelayMs(), () => this.start());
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
