import type { CameraSettings } from '../config/settings.js';
import { parseSource } from '../config/source.js';
import type { Size } from '../geometry.js';
import { isImageFile } from '../image/image-file.js';
import type { Detection } from '../mqtt/payloads.js';
import { type BrightnessGrid, FeaturelessRun } from './featureless.js';

/** The grid's halves are from the even and from the odd rows of pixels. */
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
/** A cell that changes by more levels shows movement, and not an encoder that refines one picture. */
const MAX_FROZEN_CHANGE = 4;
/** A hand over the lens may be taken for a person who fills the frame. */
const MAX_OBJECT_SHARE = 0.5;

function hasMoved(before: BrightnessGrid, now: BrightnessGrid): boolean {
  return now.even.some((level, cell) => Math.abs(level - (before.even[cell] ?? 0)) > MAX_FROZEN_CHANGE);
}

/** Judges from samples of its frames whether a camera is blind. It reads no clock: time is what the samples say. */
export class BlindCheck {
  readonly sampler: FrameSampler;
  private reason: Blindness['reason'] | null = null;
  private featureless: FeaturelessRun | null = null;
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
    const run = this.featureless ?? new FeaturelessRun(sample.atMs, sample);
    this.featureless = run.extend(sample) ? run : null;
    this.followKeyFrames(sample);
    const { featureless, keyFrame } = this;
    if (featureless?.isConclusive && sample.atMs - featureless.sinceMs >= FEATURELESS_AFTER_MS) {
      this.report({ reason: 'featureless', sinceMs: featureless.sinceMs });
    } else {
      const isFrozen = keyFrame?.repeated && sample.atMs - keyFrame.first.atMs >= FROZEN_AFTER_MS;
      this.report(isFrozen ? { reason: 'frozen', sinceMs: keyFrame.first.atMs } : null);
    }
  }

  /** A small object on a plain belt looks like a caption, but a camera in which the model finds it can see. */
  onDetections({ width, height, detections }: Size & { detections: Detection[] }): void {
    if (!this.featureless) return;
    const isObject = ({ box: [left, top, right, bottom] }: Detection): boolean =>
      (right - left) * (bottom - top) < MAX_OBJECT_SHARE * width * height;
    if (!detections.some(isObject)) return;
    this.featureless = null;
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
