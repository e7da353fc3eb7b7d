import type { Size } from '../../common/geometry.js';
import type { Detection } from '../../common/types/detections.js';
import type { CameraSettings } from '../../config/settings.js';
import { parseSource } from '../../config/source.js';
import { isImageFile } from '../images/image-file.js';

/** What native/image/blindness.h makes of one frame. */
export interface FrameSample {
  atMs: number;
  /** Whether GStreamer takes the source to be live. */
  live: boolean;
  /** In a stream without delta frames, any frame serves as one. */
  keyFrame: boolean;
  hasFeatures: boolean;
  hasChanged: boolean;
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
/** A dark scene may show only in the mean of several samples, which a very slow camera takes a while to give. */
const MIN_FEATURELESS_SAMPLES = 8;
/** A hand over the lens may be taken for a person who fills the frame. */
const MAX_OBJECT_SHARE = 0.5;

/** Samples in a row that are alike. */
interface Run {
  sinceMs: number;
  count: number;
}

function extended(run: Run | null, atMs: number): Run {
  return { sinceMs: run?.sinceMs ?? atMs, count: (run?.count ?? 0) + 1 };
}

/** Judges from samples of its frames whether a camera is blind. It reads no clock: time is what the samples say. */
export class BlindCheck {
  readonly sampler: FrameSampler;
  private reason: Blindness['reason'] | null = null;
  private featureless: Run | null = null;
  private sameKeyFrames: Run | null = null;

  constructor(private readonly options: BlindCheckOptions) {
    this.sampler = options.sampler;
  }

  /** Takes in the samples that have come since the last call. */
  update(): void {
    for (const sample of this.sampler.drain()) this.onSample(sample);
  }

  onSample({ atMs, live, keyFrame, hasFeatures, hasChanged }: FrameSample): void {
    this.featureless = hasFeatures ? null : extended(this.featureless, atMs);
    if (hasChanged) this.sameKeyFrames = null;
    if (keyFrame && (this.options.live ?? live)) this.sameKeyFrames = extended(this.sameKeyFrames, atMs);

    const { featureless, sameKeyFrames } = this;
    if (
      featureless &&
      featureless.count >= MIN_FEATURELESS_SAMPLES &&
      atMs - featureless.sinceMs >= FEATURELESS_AFTER_MS
    ) {
      this.report({ reason: 'featureless', sinceMs: featureless.sinceMs });
    } else if (sameKeyFrames && sameKeyFrames.count > 1 && atMs - sameKeyFrames.sinceMs >= FROZEN_AFTER_MS) {
      this.report({ reason: 'frozen', sinceMs: sameKeyFrames.sinceMs });
    } else {
      this.report(null);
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
