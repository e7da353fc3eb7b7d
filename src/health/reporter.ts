import { isDeepStrictEqual } from 'node:util';
import { toMb } from '../board/host.js';
import { VERSION } from '../common/package.js';
import { monotonicMs } from '../common/time.js';
import { type BoardReading, unknownBoard } from '../common/types/board.js';
import { allPaused } from '../common/types/cameras.js';
import type { DetectionsBody } from '../common/types/detections.js';
import type { Health, VisionHealth } from '../common/types/health.js';
import type { Settings } from '../config/settings.js';
import type { VisionReady } from '../vision/protocol.js';
import { WINDOW_S } from './latency-window.js';
import { ProcessMeter } from './process-meter.js';
import { detectorIdentity } from './setup-key.js';
import { StageLatencies } from './stage-latencies.js';
import { healthState } from './state.js';
import { VisionFigures } from './vision-figures.js';
import { Watch, type WatchOptions } from './watch.js';

export interface ReporterOptions extends WatchOptions {
  intervalS: number;
  /** What the other parts of the daemon count. */
  sections(): Pick<Health, 'engine' | 'mqtt' | 'commands' | 'snapshots' | 'outbox' | 'http' | 'config'> & {
    vision: Pick<VisionHealth, 'pid' | 'restarts' | 'last_failure'>;
  };
  publish(health: Health): void;
}

/** Gathers the health payload, and sends it at its interval and whenever the state or a finding changes. */
export class HealthReporter {
  readonly vision = new VisionFigures();
  private latencies = new StageLatencies();
  private readonly meter = new ProcessMeter();
  private readonly watch: Watch;
  private reading: BoardReading | null = null;
  private hadResult = false;
  private metering = false;
  private intervalS: number;
  private timer: NodeJS.Timeout | null = null;

  constructor(private readonly options: ReporterOptions) {
    this.watch = new Watch(options);
    this.intervalS = options.intervalS;
  }

  start(): void {
    this.timer = setInterval(() => this.publish(), this.intervalS * 1000);
  }

  reconfigure(settings: Settings): void {
    this.watch.reconfigure(settings);
    this.stop();
    this.intervalS = settings.health.interval_s;
    this.start();
  }

  stop(): void {
    clearInterval(this.timer ?? undefined);
    this.timer = null;
  }

  async onReading(reading: BoardReading): Promise<void> {
    const isFirst = !this.reading;
    this.reading = reading;
    // A starved daemon can be handed the next reading before it has finished with this one.
    if (this.metering) return;
    const { ready } = this.vision;
    const { pid } = this.options.sections().vision;
    this.metering = true;
    const usage = await this.meter.read(ready && pid !== null ? { pid, threadIds: ready.threadIds } : null);
    this.metering = false;
    if (!this.timer) return;
    const wakePct = this.vision.wake()?.device_time_pct ?? 0;
    if (this.watch.observe({ reading, usage, vision: ready, wakePct }) || isFirst) this.publish();
  }

  /** After a change of model, engine or threads, the old one's frames would stay in the percentiles for a whole window. */
  onVisionReady(ready: VisionReady): void {
    const before = this.vision.ready;
    const switched = before !== null && !isDeepStrictEqual(detectorIdentity(before), detectorIdentity(ready));
    this.vision.ready = ready;
    if (!switched) return;
    this.latencies = new StageLatencies();
    this.watch.diagnosis.forgetFrames();
    this.publish();
  }

  onResult({ camera, latency_ms }: DetectionsBody, arrivalMs: number): void {
    this.latencies.record(latency_ms, arrivalMs);
    this.watch.diagnosis.onResult(camera, latency_ms, arrivalMs);
    if (this.hadResult) return;
    this.hadResult = true;
    this.publish();
  }

  /** The `reset_baseline` command. */
  async resetBaseline(): Promise<object> {
    this.watch.diagnosis.baselines.reset();
    return {};
  }

  publish(): void {
    this.watch.review(monotonicMs());
    this.options.publish(this.current());
  }

  current(): Health {
    const { cameras, sections } = this.options;
    const records = [...cameras.values()];
    const findings = this.watch.findings.list();
    const paused = allPaused(cameras);
    // A camera that is paused or waits for a trigger owes no result.
    const started =
      this.hadResult ||
      paused ||
      records.some(({ state, settings }) => state === 'streaming' && settings.mode === 'trigger');
    const { engine, vision, mqtt, commands, snapshots, outbox, http, config } = sections();
    return {
      state: healthState(
        records.map(({ state }) => state),
        findings.length,
        started,
      ),
      paused,
      version: VERSION,
      backend: this.vision.ready?.backend ?? null,
      model: this.vision.ready?.model ?? null,
      engine,
      cameras: Object.fromEntries([...cameras].map(([name, record]) => [name, record.health()])),
      ...this.latencies.health(this.watch.diagnosis.baselines.all(), monotonicMs()),
      window_s: WINDOW_S,
      interval_s: this.intervalS,
      wake: this.vision.wake(),
      thermal_guard: this.watch.guard.health(),
      findings,
      vision: { ...vision, runs_on: this.vision.ready?.device ?? null, dropped_results: this.vision.resultsDropped() },
      memory_mb: { daemon: toMb(process.memoryUsage.rss()), vision: this.vision.rssMb() },
      mqtt,
      commands,
      snapshots,
      outbox,
      http,
      config,
      clocks: { locked: this.reading?.clocks.locked ?? null, power_mode: this.reading?.clocks.powerMode ?? null },
      board: this.reading?.board ?? unknownBoard(),
    };
  }
}
