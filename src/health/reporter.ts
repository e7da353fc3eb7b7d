import { toMb } from '../board/host.js';
import { type BoardReading, unknownBoard } from '../board/reading.js';
import { monotonicMs } from '../clock.js';
import { VERSION } from '../package.js';
import { lostCameraFindings } from './findings.js';
import { LatencyWindow, WINDOW_S } from './latency-window.js';
import type { Health, VisionHealth } from './payload.js';
import { healthState } from './state.js';
import { VisionFigures } from './vision-figures.js';
import type { WatchedCameras } from './watched-camera.js';

export interface ReporterOptions {
  intervalS: number;
  cameras: WatchedCameras;
  /** What the other parts of the daemon count. */
  sections(): Pick<Health, 'mqtt' | 'commands' | 'outbox'> & {
    vision: Pick<VisionHealth, 'pid' | 'restarts' | 'last_failure'>;
  };
  publish(health: Health): void;
}

/** Gathers the health payload, and sends it at its interval and whenever the state changes. */
export class HealthReporter {
  readonly vision = new VisionFigures();
  private readonly latency = new LatencyWindow();
  private reading: BoardReading | null = null;
  private hadResult = false;
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly options: ReporterOptions) {}

  start(): void {
    this.timer = setInterval(() => this.publish(), this.options.intervalS * 1000);
  }

  stop(): void {
    clearInterval(this.timer);
  }

  onReading(reading: BoardReading): void {
    const isFirst = !this.reading;
    this.reading = reading;
    if (isFirst) this.publish();
  }

  onResult(totalMs: number, arrivalMs: number): void {
    this.latency.record(totalMs, arrivalMs);
    if (this.hadResult) return;
    this.hadResult = true;
    this.publish();
  }

  publish(): void {
    this.options.publish(this.current());
  }

  current(): Health {
    const { cameras, sections } = this.options;
    const records = [...cameras.values()];
    const findings = lostCameraFindings(cameras);
    // A camera that waits for a trigger owes no result.
    const started =
      this.hadResult || records.some(({ state, settings }) => state === 'streaming' && settings.mode === 'trigger');
    const { vision, mqtt, commands, outbox } = sections();
    return {
      state: healthState(
        records.map(({ state }) => state),
        findings.length,
        started,
      ),
      version: VERSION,
      backend: this.vision.ready?.backend ?? null,
      model: this.vision.ready?.model ?? null,
      cameras: Object.fromEntries([...cameras].map(([name, record]) => [name, record.health()])),
      latency_ms: { baseline: null, ...this.latency.percentiles(monotonicMs()) },
      window_s: WINDOW_S,
      wake: this.vision.wake(),
      findings,
      vision: { ...vision, runs_on: this.vision.ready?.device ?? null, dropped_results: this.vision.resultsDropped() },
      memory_mb: { daemon: toMb(process.memoryUsage.rss()), vision: this.vision.rssMb() },
      mqtt,
      commands,
      outbox,
      clocks: { locked: this.reading?.clocks.locked ?? null, power_mode: this.reading?.clocks.powerMode ?? null },
      board: this.reading?.board ?? unknownBoard(),
    };
  }
}
