import { isChipSensor } from '../../board/jetson/sensors.js';
import { mean } from '../../common/statistics.js';
import type { Board } from '../../common/types/board.js';

/** A sample reduced to one number for each quantity. */
export interface Figures {
  cpuLoadPct: number | null;
  /** The median over the cores, because a single core sometimes reads far too low. */
  cpuMhz: number | null;
  gpuLoadPct: number | null;
  /** 0 while the GPU is rail-gated. */
  gpuMhz: number | null;
  emcMhz: number | null;
  ramUsedMb: number | null;
  hottestC: number | null;
}

export function figuresOf(board: Board): Figures {
  const loads = board.cpus.flatMap((core) => core?.load_pct ?? []);
  const clocks = board.cpus.flatMap((core) => core?.mhz ?? []).sort((a, b) => b - a);
  const chipTemps = Object.entries(board.temps_c).flatMap(([name, tempC]) => (isChipSensor(name) ? tempC : []));
  return {
    cpuLoadPct: loads.length > 0 ? mean(loads) : null,
    cpuMhz: clocks[(clocks.length - 1) >> 1] ?? null,
    gpuLoadPct: board.gpu_load_pct,
    gpuMhz: board.gpu_mhz,
    emcMhz: board.emc_mhz,
    ramUsedMb: board.ram_used_mb,
    hottestC: chipTemps.length > 0 ? Math.max(...chipTemps) : null,
  };
}
