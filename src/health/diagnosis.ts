import type { BoardReading } from '../common/types/board.js';
import type { StageLatency } from '../common/types/detections.js';
import type { Cause, FindingCandidate } from '../common/types/findings.js';
import type { Settings } from '../config/settings.js';
import type { CameraRecords } from '../vision/client/camera-record.js';
import type { VisionReady } from '../vision/protocol.js';
import { baselineKeys } from './baseline-key.js';
import { type BaselineStore, Baselines } from './baselines.js';
import { FrameTally } from './frame-stats.js';
import type { ProcessUsage } from './process-meter.js';
import { type Evidence, noticedBy, WINDOW_SECONDS } from './rules/context.js';
import { candidatesOf, handicapsOf } from './rules/latency-rules.js';
import { type Second, sum } from './sample.js';
import { slowdownOf } from './slowdown.js';

export interface DiagnosisOptions {
  settings: Pick<Settings, 'device_id' | 'clocks' | 'latency'>;
  cameras: CameraRecords;
  store: BaselineStore;
  stands(cause: Cause): boolean;
}

/** What is read about once a second. */
export interface Observation extends Pick<Second, 'reading' | 'wakePct' | 'guarded'> {
  vision: VisionReady | null;
  usage: ProcessUsage | null;
}

/** How long the frames of a camera that waits for triggers still say something of the present. */
const FRAMES_COUNT_FOR_MS = 600_000;
const HISTORY_SECONDS = 30;
const HARMLESS_RATE_SECONDS = 300;

export function runsOnGpu(vision: VisionReady | null): boolean {
  return vision !== null && vision.backend !== 'onnxruntime';
}

/** A counter that is missing from one reading, or starts again, has not risen. */
function overCurrentEvents(before: BoardReading, now: BoardReading): number {
  const counts = Object.entries(now.overCurrentCounts ?? {});
  return sum(counts.map(([alarm, count]) => Math.max(0, count - (before.overCurrentCounts?.[alarm] ?? count))));
}

/** Relates latency to the state of the board. It reads no clock and no file: time is what the readings say. */
export class Diagnosis {
  settings: DiagnosisOptions['settings'];
  readonly baselines: Baselines;
  private readonly tally = new FrameTally();
  private droppedBefore = new Map<string, number>();
  private lastReading: BoardReading | null = null;
  private powerMode: string | null = null;
  private recent: Second[] = [];
  private history: Second[] = [];
  private vision: VisionReady | null = null;
  private fastestInferMs = Number.POSITIVE_INFINITY;
  private harmlessOverCurrentRate = 0;

  constructor(private readonly options: DiagnosisOptions) {
    this.settings = options.settings;
    this.baselines = new Baselines(options.store);
  }

  onResult(camera: string, latency: StageLatency, arrivalMs: number): void {
    this.tally.add(camera, latency, arrivalMs);
  }

  /** Until the next reading selects others, the baselines would be those of the detector before. */
  forgetFrames(): void {
    this.tally.take();
    this.baselines.select(new Map(), this.powerMode);
    this.history = [];
  }

  judge(observation: Observation): FindingCandidate[] {
    const { settings } = this;
    const { cameras, stands } = this.options;
    const { reading, vision } = observation;
    const second = this.closeSecond(observation);
    if (!second) return [];
    this.recent = [...this.recent, second].slice(-WINDOW_SECONDS);

    if (vision !== this.vision) this.fastestInferMs = Number.POSITIVE_INFINITY;
    this.vision = vision;
    for (const { alone } of second.tallies.values()) this.fastestInferMs = Math.min(this.fastestInferMs, alone.infer);

    this.powerMode = reading.clocks.powerMode ?? this.powerMode;
    const keys = vision ? baselineKeys(settings, vision, cameras) : new Map();
    // Frames from before a change, and from the second in which it came, belong to another baseline.
    if (this.baselines.select(keys, this.powerMode)) this.history = [];
    else if (second.tallies.size > 0) this.learnFrom(second);
    this.history = this.history.filter((one) => reading.atMs - one.reading.atMs < FRAMES_COUNT_FOR_MS);

    const working = this.history.slice(-WINDOW_SECONDS);
    const evidence: Evidence = {
      settings,
      vision,
      onGpu: second.onGpu,
      reading,
      recent: this.recent,
      working,
      history: this.history,
      slowdown: slowdownOf(working, (camera) => this.baselines.of(camera)),
      fastestInferMs: this.fastestInferMs,
      acrossModes: this.baselines.acrossModes(),
      harmlessOverCurrentRate: this.harmlessOverCurrentRate,
      stands,
    };
    if (evidence.slowdown && second.tallies.size > 0 && !noticedBy(evidence, 'over_current')) {
      const rate = (1000 * second.overCurrentEvents) / second.spanMs;
      this.harmlessOverCurrentRate += (rate - this.harmlessOverCurrentRate) / HARMLESS_RATE_SECONDS;
    }
    return candidatesOf(evidence);
  }

  private closeSecond({ vision, ...observed }: Observation): Second | null {
    const [before, now] = [this.lastReading, observed.reading];
    this.lastReading = now;
    const tallies = this.tally.take();
    const dropped = new Map<string, number>();
    const { droppedBefore } = this;
    this.droppedBefore = new Map();
    for (const [name, camera] of this.options.cameras) {
      const total = camera.health().dropped;
      const more = total - (droppedBefore.get(name) ?? 0);
      this.droppedBefore.set(name, total);
      if (more > 0) dropped.set(name, more);
    }
    if (!before) return null;
    return {
      ...observed,
      spanMs: now.atMs - before.atMs,
      onGpu: runsOnGpu(vision),
      tallies,
      dropped,
      overCurrentEvents: overCurrentEvents(before, now),
    };
  }

  private learnFrom(second: Second): void {
    this.history = [...this.history, second].slice(-HISTORY_SECONDS);
    const { clocks, board } = second.reading;
    const conditions = { cpuMhz: clocks.cpu.mhz, gpuMhz: board.gpu_mhz, handicaps: handicapsOf(second) };
    for (const [camera, { alone }] of second.tallies) this.baselines.learn(camera, { ms: alone, ...conditions });
  }
}
