import { Sysfs } from '../common/sysfs.js';
import { readLockStatus } from './clocks/status.js';
import { queryGpu } from './discrete/nvidia-smi.js';
import { readFrequencies } from './jetson/frequencies.js';
import { detectPlatform } from './platform.js';

interface ClockSpeeds {
  gpuMhz: number | null;
  /** The fastest core. */
  cpuMhz: number | null;
  emcMhz: number | null;
}

/** The clocks at this moment. It reads only files, except for one run of nvidia-smi on a discrete GPU. */
export async function readClocks(root: string, env: NodeJS.ProcessEnv = process.env): Promise<ClockSpeeds> {
  const sysfs = new Sysfs(root);
  const [{ kind }, { cpu, gpu, emc }, status] = await Promise.all([
    detectPlatform(root, env),
    readFrequencies(sysfs),
    readLockStatus(sysfs),
  ]);
  if (kind !== 'discrete') return { gpuMhz: gpu.mhz, cpuMhz: cpu.mhz, emcMhz: emc.mhz ?? status.emc?.mhz ?? null };
  const { sample } = await queryGpu(env);
  return { gpuMhz: sample?.mhz ?? null, cpuMhz: cpu.mhz, emcMhz: sample?.memoryMhz ?? null };
}
