import { existsSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import type { Problem } from '../../common/errors.js';
import { BUILD_COMMAND } from '../../common/package.js';
import type { ZeroCopyStatus } from '../../common/types/cameras.js';
import type { CameraSettings } from '../../config/settings.js';
import { gpuModulePath } from '../networks/gpu-modules.js';
import type { Candidate } from './pipelines.js';

/** `coming`: the CPU serves until an engine is built. */
export type GpuRole = 'none' | 'coming' | 'serving';

/** Health publishes this as a `ZeroCopyStatus`. */
export interface ZeroCopyReport {
  state: ZeroCopyStatus['state'];
  /** Why frames are copied, if they are. It has a fix only if something is missing from the installation. */
  problem: Problem | null;
}

export interface ZeroCopyOptions {
  settings: CameraSettings;
  gpuRole(): GpuRole;
  onStatus(status: ZeroCopyReport): void;
}

export const NVMM_NOT_BUILT: Problem = {
  code: 'vision_failed',
  cause: 'the NVMM module is not built',
  fix: `install nvidia-l4t-jetson-multimedia-api, and run ${BUILD_COMMAND}`,
};

export function copyingBecause(cause: string): Problem {
  return { code: 'vision_failed', cause, fix: null };
}

export function usesNvmm(status: Pick<ZeroCopyReport, 'state'> | null): boolean {
  return status?.state === 'pending' || status?.state === 'ready' || status?.state === 'on';
}

/** Whether one camera's frames stay in GPU memory, and why not. */
export class ZeroCopy {
  private status: ZeroCopyReport | null = null;

  constructor(private readonly options: ZeroCopyOptions) {}

  /** The NVMM module, if this route is to be tried with it. */
  begin(route: Candidate): string | undefined {
    if (this.status?.state === 'failed' || this.obstacleTo(route)) return undefined;
    // Said before NVIDIA's library is touched, so that the daemon knows whom to suspect of a crash.
    if (!usesNvmm(this.status)) this.set('pending', null);
    return gpuModulePath('nvmm');
  }

  onStreaming(route: Candidate, inNvmm: boolean): void {
    if (inNvmm) this.confirm();
    else this.set('off', this.obstacleTo(route));
  }

  /** The GPU has taken over, or never will. */
  onGpuRoleChanged(): void {
    if (this.status?.state === 'ready' || this.status?.state === 'on') this.confirm();
  }

  giveUp(reason: string): void {
    this.set('failed', copyingBecause(reason));
  }

  private confirm(): void {
    if (this.options.gpuRole() === 'serving') this.set('on', null);
    else this.set('ready', copyingBecause('the model runs on the CPU'));
  }

  private obstacleTo({ hardware }: Candidate): Problem | null {
    if (!this.options.settings.zero_copy) return copyingBecause('zero_copy is false in the config');
    if (this.options.gpuRole() === 'none') return copyingBecause('the model runs on the CPU');
    if (!hardware) return copyingBecause("frames do not pass through NVIDIA's converter");
    return existsSync(gpuModulePath('nvmm')) ? null : NVMM_NOT_BUILT;
  }

  private set(state: ZeroCopyStatus['state'], problem: Problem | null): void {
    if (this.status?.state === 'failed' || isDeepStrictEqual(this.status, { state, problem })) return;
    this.status = { state, problem };
    this.options.onStatus(this.status);
  }
}
