import { existsSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import type { Problem } from '../../common/errors.js';
import { BUILD_COMMAND } from '../../common/package.js';
import type { ZeroCopyStatus } from '../../common/types/cameras.js';
import type { CameraSettings } from '../../config/settings.js';
import { gpuModulePath } from '../networks/gpu-modules.js';
import type { Candidate } from './pipelines.js';

/** Whether the model runs on a GPU. While that is `pending`, it runs on the CPU and an engine is being built. */
export type GpuState = 'none' | 'pending' | 'active';

/** Health publishes this as a `ZeroCopyStatus`. */
export interface ZeroCopyReport {
  state: ZeroCopyStatus['state'];
  /** Why frames are copied, if they are. It has a fix only if something is missing from the installation. */
  problem: Problem | null;
}

interface ZeroCopyOptions {
  settings: CameraSettings;
  gpuState(): GpuState;
  onReport(report: ZeroCopyReport): void;
}

export function copyingBecause(cause: string): Problem {
  return { code: 'vision_failed', cause, fix: null };
}

const ON_CPU = copyingBecause('the model runs on the CPU');
export const NVMM_NOT_BUILT: Problem = {
  ...copyingBecause('the NVMM module is not built'),
  fix: `install nvidia-l4t-jetson-multimedia-api, and run ${BUILD_COMMAND}`,
};

export function usesNvmm(report: Pick<ZeroCopyReport, 'state'> | null): boolean {
  return report?.state === 'pending' || report?.state === 'ready' || report?.state === 'on';
}

/** Tracks whether one camera's frames stay in GPU memory (NVMM), and if not, why. */
export class ZeroCopy {
  private report: ZeroCopyReport | null = null;

  constructor(private readonly options: ZeroCopyOptions) {}

  /** Returns the path of the NVMM module, if this pipeline should be tried with it. */
  begin(candidate: Candidate): string | undefined {
    if (this.report?.state === 'failed' || this.whyUnavailable(candidate)) return undefined;
    // This is reported before NVIDIA's library is called, so that the daemon can attribute a crash to it.
    if (!usesNvmm(this.report)) this.set('pending', null);
    return gpuModulePath('nvmm');
  }

  onStreaming(candidate: Candidate, inNvmm: boolean): void {
    if (inNvmm) this.confirm();
    else this.set('off', this.whyUnavailable(candidate));
  }

  onGpuStateChanged(): void {
    if (this.report?.state === 'ready' || this.report?.state === 'on') this.confirm();
  }

  fail(cause: string): void {
    this.set('failed', copyingBecause(cause));
  }

  private confirm(): void {
    if (this.options.gpuState() === 'active') this.set('on', null);
    else this.set('ready', ON_CPU);
  }

  private whyUnavailable({ hardware }: Candidate): Problem | null {
    if (!this.options.settings.zero_copy) return copyingBecause('zero_copy is false in the config');
    if (this.options.gpuState() === 'none') return ON_CPU;
    if (!hardware) return copyingBecause("frames do not pass through NVIDIA's converter");
    return existsSync(gpuModulePath('nvmm')) ? null : NVMM_NOT_BUILT;
  }

  private set(state: ZeroCopyReport['state'], problem: Problem | null): void {
    if (this.report?.state === 'failed' || isDeepStrictEqual(this.report, { state, problem })) return;
    this.report = { state, problem };
    this.options.onReport(this.report);
  }
}
