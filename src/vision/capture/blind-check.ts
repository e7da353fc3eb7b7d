import type { Size } from '../../common/geometry.js';
import type { Detection } from '../../common/types/detections.js';
import type { CameraSettings } from '../../config/settings.js';
import { parseSource } from '../../config/source.js';
import { isImageFile } from '../images/image-file.js';

/** What native/image/blindness.h measures in one frame. */
interface FrameSample {
  atMs: number;
  /** Whether GStreamer reports the source as live. */
  live: boolean;
  /** In a stream without delta frames, every frame counts as a key frame. */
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

interface BlindCheckOptions {
  sampler: FrameSampler;
  /** If null, GStreamer decides. A source that is not live may repeat a frame for ever. */
  live: boolean | null;
  onChange(blindness: Blindness | null): void;
}

const SAMPLE_INTERVAL_MS = 1000;
/** Longer than a switch to night mode, or a lorry that passes close by. */
const FEATURELESS_AFTER_MS = 15_000;
/** Some cameras update their image only once a minute. */
const FROZEN_AFTER_MS = 65_000;
/** A dark scene may show only in the mean of several samples, which a very slow camera takes a while to deliver. */
const MIN_FEATURELESS_SAMPLES = 8;
/** A hand over the lens may be detected as a person who fills the frame. */
const MAX_OBJECT_SHARE = 0.5;

/** Consecutive samples of one kind. */
interface Run {
  sinceMs: number;
  count: number;
}

function extended(run: Run | null, atMs: number): Run {
  return { sinceMs: run?.sinceMs ?? atMs, count: (run?.count ?? 0) + 1 };
}

/** Decides from samples of its frames whether a camera is blind. It uses the samples' times, and reads no clock. */
export class BlindCheck {
  readonly sampler: FrameSampler;
  private reason: Blindness['reason'] | null = null;
  private featureless: Run | null = null;
  private sameKeyFrames: Run | null = null;

  constructor(private readonly options: BlindCheckOptions) {
    this.sampler = options.sampler;
  }

  /** Processes the samples that have arrived since the last call. */
  update(): void {
    for (const sample of this.sampler.drain()) this.onSample(sample);
  }

  onSample({ atMs, live, keyFrame, hasFeatures, hasChanged }: FrameSample): void {
    this.featureless = hasFeatures ? null : extended(this.featureless, atMs);
    if (hasChanged) this.sameKeyFrames = null;
    if (keyFrame && (this.options.live ?? live)) this.sameKeyFrames = extended(this.sameKeyFrames, atMs);

    const { featureless, sameKeyFrames } = this;
    const hasLasted = (run: Run, minCount: number, minMs: number) =>
      run.count >= minCount && atMs - run.sinceMs >= minMs;
    if (featureless && hasLasted(featureless, MIN_FEATURELESS_SAMPLES, FEATURELESS_AFTER_MS)) {
      this.report({ reason: 'featureless', sinceMs: featureless.sinceMs });
    } else if (sameKeyFrames && hasLasted(sameKeyFrames, 2, FROZEN_AFTER_MS)) {
      this.report({ reason: 'frozen', sinceMs: sameKeyFrames.sinceMs });
    } else {
      this.report(null);
    }
  }

  /** A small object on a plain belt looks like a caption on a blank frame. If the model detects it, the camera can see. */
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

/** Returns undefined for a camera that is not checked. */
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
