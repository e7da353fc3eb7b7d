import { currentLoad, mem } from 'systeminformation';
import { round } from '../statistics.js';

export interface Board {
  ram_used_mb: number | null;
  ram_total_mb: number | null;
  cpus: ({ load_pct: number | null; mhz: number | null } | null)[];
  gpu_load_pct: number | null;
  gpu_mhz: number | null;
  emc_mhz: number | null;
  temps_c: Record<string, number>;
  rails_mw: Record<string, number>;
}

export function toMb(bytes: number): number {
  return Math.round(bytes / 2 ** 20);
}

/** What any Linux machine can tell. The load is the average since the last call. */
export async function readHost(): Promise<Board> {
  const [memory, load] = await Promise.all([mem(), currentLoad()]);
  return {
    ram_used_mb: toMb(memory.total - memory.available),
    ram_total_mb: toMb(memory.total),
    cpus: load.cpus.map((cpu) => ({ load_pct: Number.isFinite(cpu.load) ? round(cpu.load, 0) : null, mhz: null })),
    gpu_load_pct: null,
    gpu_mhz: null,
    emc_mhz: null,
    temps_c: {},
    rails_mw: {},
  };
}
