import { monotonicMs } from '../clock.js';
import type { CameraRecord } from '../daemon/camera-record.js';
import { VERSION } from '../package.js';
import { lostCameraFindings } from './findings.js';
import { type Board, readHost, toMb } from './host.js';
import { LatencyWindow, WINDOW_S } from './latency-window.js';
import { healthState } from './state.js';
import { VisionFigures } from './vision-figures.js';

export interface ReporterOptions {
  intervalS: number;
  cameras: ReadonlyMap<string, CameraRecord>;
  /** What the other parts of the daemon count. */
  sections(): { vision: object; mqtt: object; commands: object };
  publish(health: object): void;
}

/** Gathers the health payload, and sends it at its interval and whenever the state changes. */
export class HealthReporter {
  readonly vision = new VisionFigures();
  private readonly latency = new LatencyWindow();
  private board: Board | null = null;
  private hadResult = false;
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly options: ReporterOptions) {}

  start(): void {
    const refresh = async (): Promise<void> => {
      this.board = await readHost().catch(() => null);
      this.publish();
    };
    this.timer = setInterval(() => void refresh(), this.options.intervalS * 1000);
    void refresh();
  }

  stop(): void {
    clearInterval(this.timer);
  }

  onResult(totalMs: number, arrivalMs: number): void {
    this.latency.record(totalMs, arrivalMs);
    if (this.hadResult) return;
    this.hadResult = true;
    this.publish();
  }

  publish(): void {
    const { cameras, sections, publish } = this.options;
    const records = [...cameras.values()];
    const findings = lostCameraFindings(cameras);
    // A camera that waits for a trigger owes no result.
    const started =
      this.hadResult || records.some(({ state, settings }) => state === 'streaming' && settings.mode === 'trigger');
    const { vision, mqtt, commands } = sections();
    publish({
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
      outbox: { waiting: 0, dropped: 0 },
      clocks: { locked: null, power_mode: null },
      board: this.board,
    });
  }
}
