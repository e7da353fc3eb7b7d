import { stat } from 'node:fs/promises';
import type { Problem } from '../common/errors.js';
import type { EngineHealth } from '../common/types/model.js';
import type { Settings } from '../config/settings.js';
import type { ModelFile } from '../models/model-file.js';
import { FILTER_KEYS } from '../models/settings.js';
import type { EngineSource } from '../vision/detector/detector.js';
import { EngineManager, type EngineManagerOptions } from './engine-manager.js';
import { sourceWithoutTensorRt, wantsEngine } from './engine-source.js';

/** Gets the daemon the TensorRT engine for its ONNX model, while the CPU serves. */
export class EngineSelector {
  private pursuit: EngineManager | null = null;
  private subject = '';

  constructor(private readonly options: EngineManagerOptions) {}

  /** What the next vision process starts with. Other settings, or another file, end the build that is under way. */
  async offer(model: ModelFile, settings: Settings, signal: AbortSignal): Promise<EngineSource | undefined> {
    const file = await stat(model.file).catch(() => null);
    const built = Object.entries(settings.model).filter(([key]) => !FILTER_KEYS.some((name) => name === key));
    const subject = JSON.stringify([model, file?.ino, file?.mtimeMs, built, settings.state_dir]);
    if (subject !== this.subject) await this.stop();
    this.subject = subject;
    signal.throwIfAborted();
    if (!wantsEngine(model, settings.model)) return undefined;
    const without = sourceWithoutTensorRt(settings.model);
    if (without) return without;
    this.pursuit ??= new EngineManager(model, settings, this.options);
    return this.pursuit.offer();
  }

  onReady(backend: string): void {
    this.pursuit?.onReady(backend);
  }

  /** The vision process could not load the engine, and goes on with the CPU. */
  onRefused(problem: Problem): void {
    this.pursuit?.onRefused(problem);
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
