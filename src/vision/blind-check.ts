import type { CameraSettings } from '../config/settings.js';
import { parseSource } from '../config/source.js';
import type { Size } from '../geometry.js';
import { isImageFile } from '../image/image-file.js';
import type { Detection } from '../mqtt/payloads.js';
import { median } from '../statistics.js';

/** The mean brightness of each cell of a coarse grid, row by row, from the even and from the odd rows of pixels. */
export interface BrightnessGrid {
  columns: number;
  even: Float32Array;
  odd: Float32Array;
}

export interface FrameSample extends BrightnessGrid {
  atMs: number;
  /** Whether GStreamer takes the source to be live. */
  live: boolean;
  /** Only some key frames have it. In a stream without delta frames, every frame is a key frame. */
  keyFrameHash?: bigint;
}

export interface FrameSampler {
  drain(): FrameSample[];
}

export interface Blindness {
  reason: 'featureless' | 'frozen';
  /** On the monotonic clock. */
  sinceMs: number;
}

export interface BlindCheckOptions {
  sampler: FrameSampler;
  /** Null leaves it to GStreamer. A source that is not live may repeat a frame for ever. */
  live: boolean | null;
  onChange(blindness: Blindness | null): void;
}

const SAMPLE_INTERVAL_MS = 1000;
/** Longer than a switch to night mode, or a lorry that passes close by. */
const FEATURELESS_AFTER_MS = 15_000;
/** Longer than a camera waits that renews its picture once a minute. */
const FROZEN_AFTER_MS = 65_000;

// Brightness is in levels from 0 to 255.

/** Fainter edges are what compression makes of a flat surface. */
const MIN_EDGE = 0.5;
/** How far above chance a row's edges must be, in standard deviations. */
const MIN_SIGNIFICANCE = 5;
/** Cameras and recorders draw a clock, a name or "no signal" even over black. */
const MAX_CAPTIONS = 3;
const MAX_CAPTION_SHARE = 1 / 6;
/** Text stands out, while the few rows that show of a dark scene do not. */
const MIN_CAPTION_EDGE = 3;
/** A cell that changes by more shows movement, and not an encoder that refines one picture. */
const MAX_FROZEN_CHANGE = 4;
/** A hand over the lens may be taken for a person who fills the frame. */
const MAX_OBJECT_SHARE = 0.5;

/** How far each inner cell lies from the mean of its neighbours, across and down. Even shading gives zero. */
function edgesByRow(cells: Float32Array, columns: number): number[][] {
  const at = (index: number): number => cells[index] ?? 0;
  return Array.from({ length: cells.length / columns - 2 }, (_, row) => {
    const edges: number[] = [];
    for (let cell = (row + 1) * columns + 1; cell < (row + 2) * columns - 1; cell++) {
      for (const step of [1, columns]) edges.push(at(cell) - (at(cell - step) + at(cell + step)) / 2);
    }
    return edges;
  });
}

/** The root mean square of each row's edges, without noise. It is 0 where noise or compression could explain them. */
export function detailByRow({ even, odd, columns }: BrightnessGrid): number[] {
  const oddEdges = edgesByRow(odd, columns);
  const rows = edgesByRow(even, columns).map((edges, row) => {
    let [shared, differing] = [0, 0];
    for (const [index, edge] of edges.entries()) {
      const twin = oddEdges[row]?.[index] ?? 0;
      shared += (edge * twin) / edges.length;
      differing += (edge - twin) ** 2 / 2 / edges.length;
    }
    return { shared, chance: differing / Math.sqrt(edges.length) };
  });
  const floor = Math.max(MIN_EDGE ** 2, MIN_SIGNIFICANCE * median(rows.map(({ chance }) => chance)));
  return rows.map(({ shared }) => (shared > floor ? Math.sqrt(shared) : 0));
}

/** Whether the frame shows nothing but noise, even shading and a few lines of text. */
export function isFeatureless(grid: BrightnessGrid): boolean {
  const rows = detailByRow(grid);
  const bands: number[][] = [];
  for (const [row, detail] of rows.entries()) {
    if (detail === 0) continue;
    if (!rows[row - 1]) bands.push([]);
    bands.at(-1)?.push(detail);
  }
  const isCaption = (band: number[]): boolean =>
    band.length <= MAX_CAPTION_SHARE * rows.length && Math.max(...band) >= MIN_CAPTION_EDGE;
  return bands.length <= MAX_CAPTIONS && bands.every(isCaption);
}

function hasMoved(before: BrightnessGrid, now: BrightnessGrid): boolean {
  return now.even.some((level, cell) => Math.abs(level - (before.even[cell] ?? 0)) > MAX_FROZEN_CHANGE);
}

/** Judges from samples of its frames whether a camera is blind. It reads no clock: time is what the samples say. */
export class BlindCheck {
  readonly sampler: FrameSampler;
  private reason: Blindness['reason'] | null = null;
  private featurelessSinceMs: number | null = null;
  /** The first of the key frames that have all been the same, and whether there has been a second. */
  private keyFrame: { first: FrameSample; repeated: boolean } | null = null;

  constructor(private readonly options: BlindCheckOptions) {
    this.sampler = options.sampler;
  }

  /** Takes in the samples that have come since the last call. */
  update(): void {
    for (const sample of this.sampler.drain()) this.onSample(sample);
  }

  onSample(sample: FrameSample): void {
    this.featurelessSinceMs = isFeatureless(sample) ? (this.featurelessSinceMs ?? sample.atMs) : null;
    this.followKeyFrames(sample);
    const { featurelessSinceMs, keyFrame } = this;
    if (featurelessSinceMs !== null) {
      const hasLasted = sample.atMs - featurelessSinceMs >= FEATURELESS_AFTER_MS;
      this.report(hasLasted ? { reason: 'featureless', sinceMs: featurelessSinceMs } : null);
    } else {
      const isFrozen = keyFrame?.repeated && sample.atMs - keyFrame.first.atMs >= FROZEN_AFTER_MS;
      this.report(isFrozen ? { reason: 'frozen', sinceMs: keyFrame.first.atMs } : null);
    }
  }

  /** A small object on a plain belt looks like a caption, but a camera in which the model finds it can see. */
  onDetections({ width, height, detections }: Size & { detections: Detection[] }): void {
    if (this.featurelessSinceMs === null) return;
    const isObject = ({ box: [left, top, right, bottom] }: Detection): boolean =>
      (right - left) * (bottom - top) < MAX_OBJECT_SHARE * width * height;
    if (!detections.some(isObject)) return;
    this.featurelessSinceMs = null;
    if (this.reason === 'featureless') this.report(null);
  }

  // Between key frames an encoder repeats the pixels of any still scene. Only a key frame shows the sensor's noise anew.
  private followKeyFrames(sample: FrameSample): void {
    if (!(this.options.live ?? sample.live)) return;
    if (this.keyFrame && hasMoved(this.keyFrame.first, sample)) this.keyFrame = null;
    if (sample.keyFrameHash === undefined) return;
    if (this.keyFrame?.first.keyFrameHash === sample.keyFrameHash) this.keyFrame.repeated = true;
    else this.keyFrame = { first: sample, repeated: false };
  }

  private report(blindness: Blindness | null): void {
    const reason = blindness?.reason ?? null;
    if (reason === this.reason) return;
    this.reason = reason;
    this.options.onChange(blindness);
  }
}

/** Undefined for a camera that is not checked. */
export function blindCheckFor(
  settings: CameraSettings,
  Sampler: new (options: { intervalMs: number }) => FrameSampler,
  onChange: BlindCheckOptions['onChange'],
): BlindCheck | undefined {
  const source = parseSource(settings.source);
  const hasNoSensor = source.kind === 'test' || (source.kind === 'file' && isImageFile(source.path));
  if (!settings.blind_check || hasNoSensor) return undefined;
  const live = source.kind === 'gst' ? null : source.kind !== 'file';
  return new BlindCheck({ sampler: new Sampler({ intervalMs: SAMPLE_INTERVAL_MS }), live, onChange });
}
