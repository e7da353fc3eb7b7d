import { quantile, round } from '../../common/statistics.js';
import type { Backend, ModelInfo, WakeMode } from '../../common/types/model.js';

// The shape of `bench --json`.

export interface Spread {
  frames: number;
  p50_ms: number;
  p99_ms: number;
  max_ms: number;
}

export interface Clocks {
  gpu_mhz: number | null;
  cpu_mhz: number | null;
  emc_mhz: number | null;
}

export interface Cell extends Spread {
  gap_ms: number;
  /** Medians. Null for a loop that is not ours. */
  stages_ms: { queue: number; pre: number; infer: number; post: number; all_but_infer: number } | null;
  boxes_per_frame: number;
  clocks: Clocks;
}

export interface Row {
  remedy: string;
  title: string;
  gaps: Cell[];
}

export interface Creep {
  gap_ms: number;
  /** How long the first and the last stretch were. */
  stretch_s: number;
  first_p50_ms: number;
  last_p50_ms: number;
  overall: Spread;
  series: (Spread & { at_s: number; clocks: Clocks })[];
}

export interface ManyCameras extends Spread {
  cameras: number;
  fps: number;
  dropped: number;
}

export interface BenchReport {
  model: ModelInfo;
  backend: Backend;
  device: string;
  /** Null when the network is no detector, and is timed with its copies alone. */
  pictures: { width: number; height: number; format: string; count: number; source: 'files' | 'test scene' } | null;
  gap_kind: 'sleep' | 'busy';
  /** What the daemon would use. */
  wake: WakeMode;
  floor: Spread;
  rows: Row[];
  creep: Creep | null;
  many_cameras: ManyCameras | null;
}

export function spreadOf(timesMs: readonly number[]): Spread {
  const at = (share: number): number => round(quantile(timesMs, share), 3);
  return { frames: timesMs.length, p50_ms: at(0.5), p99_ms: at(0.99), max_ms: at(1) };
}
