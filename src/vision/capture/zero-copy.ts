import { existsSync } from 'node:fs';
import { BUILD_COMMAND } from '../../common/package.js';
import type { ZeroCopyStatus } from '../../common/types/cameras.js';
import type { CameraSettings } from '../../config/settings.js';
import { gpuModulePath } from '../networks/gpu-modules.js';
import type { Route } from './pipelines.js';

/** `coming`: the CPU serves until an engine is built. */
export type GpuRole = 'none' | 'coming' | 'serving';

export interface ZeroCopyOptions {
  settings: CameraSettings;
  gpuRole(): GpuRole;
  onStatus(status: ZeroCopyStatus): void;
}

export const NOT_BUILT = `the NVMM module is not built; install nvidia-l4t-jetson-multimedia-api, and run ${BUILD_COMMAND}`;

export function usesNvmm(status: ZeroCopyStatus | null): boolean {
  return status?.state === 'pending' || status?.state === 'ready' || status?.state === 'on';
}

/** Whether one camera's frames stay in GPU memory, and why not. */
export class ZeroCopy {
  private status: ZeroCopyStatus | null = null;

  constructor(private readonly options: ZeroCopyOptions) {}

  /** The NVMM module, if this route is to be tried with it. */
  begin(route: Route): string | undefined {
    if (this.status?.state === 'failed' || this.obstacleTo(route)) return undefined;
    // Said before NVIDIA's library is touched, so that the daemon knows whom to suspect of a crash.
    if (!usesNvmm(this.status)) this.set('pending', null);
    return gpuModulePath('nvmm');
  }

  onStreaming(route: Route, inNvmm: boolean): void {
    if (inNvmm) this.confirm();
    else this.set('off', this.obstacleTo(route));
  }

  /** The GPU has taken over, or never will. */
  onGpuRoleChanged(): void {
    if (this.status?.state === 'ready' || this.status?.state === 'on') this.confirm();
  }

  giveUp(reason: string): void {
    this.set('failed', reason);
  }

  private confirm(): void {
    if (this.options.gpuRole() === 'serving') this.set('on', null);
    else this.set('ready', 'the model runs on the CPU');
  }

  private obstacleTo({ hardware }: Route): string | null {
    if (!this.options.settings.zero_copy) return 'zero_copy is false in the config';
    if (this.options.gpuRole() === 'none') return 'the model runs on the CPU';
    if (!hardware) return "frames do not pass through NVIDIA's converter";
    return existsSync(gpuModulePath('nvmm')) ? null : NOT_BUILT;
  }

  private set(state: ZeroCopyStatus['state'], reason: string | null): void {
    if (this.status?.state === 'failed' || (this.status?.state === state && this.status.reason === reason)) return;
    this.status = { state, reason };
    this.options.onStatus(this.status);
  }
}
