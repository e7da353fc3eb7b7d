import { stat } from 'node:fs/promises';
import type { Settings } from '../config/settings.js';
import type { ModelFile } from '../model/model-file.js';
import { FILTER_KEYS } from '../model/settings.js';
import type { EngineOffer } from '../vision/detector.js';
import { offerWithoutTensorRt, wantsEngine } from './offer.js';
import { type EngineHealth, type KeeperOptions, Pursuit } from './pursuit.js';

/** Gets the daemon the TensorRT engine for its ONNX model, while the CPU serves. */
export class EngineKeeper {
  private pursuit: Pursuit | null = null;
  private subject = '';

  constructor(private readonly options: KeeperOptions) {}

  /** What the next vision process starts with. Other settings, or another file, end the build that is under way. */
  async offer(model: ModelFile, settings: Settings, signal: AbortSignal): Promise<EngineOffer | undefined> {
    const file = await stat(model.file).catch(() => null);
    const built = Object.entries(settings.model).filter(([key]) => !FILTER_KEYS.some((name) => name === key));
    const subject = JSON.stringify([model, file?.ino, file?.mtimeMs, built, settings.state_dir]);
    if (subject !== this.subject) await this.stop();
    this.subject = subject;
    signal.throwIfAborted();
    if (!wantsEngine(model, settings.model)) return undefined;
    const without = offerWithoutTensorRt(settings.model);
    if (without) return without;
    this.pursuit ??= new Pursuit(model, settings, this.options);
    return this.pursuit.offer();
  }

  onReady(backend: string): void {
    this.pursuit?.onReady(backend);
  }

  /** The vision process could not load the engine, and goes on with the CPU. */
  onRefused(message: string): void {
    this.pursuit?.onRefused(message);
  }

  /** Null where no engine is wanted, and until the cache has been looked at. */
  health(): EngineHealth | null {
    return this.pursuit?.health() ?? null;
  }

  /** The same, but only while the CPU serves in the engine's place. */
  fallback(): EngineHealth | null {
    return this.pursuit?.cpuServes ? this.health() : null;
  }

  async stop(): Promise<void> {
    const { pursuit } = this;
    this.pursuit = null;
    await pursuit?.stop();
  }
}
