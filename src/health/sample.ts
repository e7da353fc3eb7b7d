import { median, sum } from '../common/statistics.js';
import type { BoardReading } from '../common/types/board.js';
import type { FrameStats } from './frame-stats.js';
import type { ProcessUsage } from './process-meter.js';

/** The frames between two board readings, which are about a second apart, and the state of the machine. */
export interface Sample {
  spanMs: number;
  reading: BoardReading;
  /** Whether the reading's GPU is the one that runs the network. */
  onGpu: boolean;
  /** Only the cameras that had a result. */
  frameStats: Map<string, FrameStats>;
  dropped: Map<string, number>;
  usage: ProcessUsage | null;
  /** The percentage of the device's time that was spent on wake-ups. */
  wakePct: number;
  overCurrentEvents: number;
  thermalGuardActive: boolean;
}

export function framesOf({ frameStats }: Sample): number {
  return sum([...frameStats.values()].map(({ frames }) => frames));
}

/** The time that the detector spent on frames. */
export function busyMsOf({ frameStats }: Sample): number {
  return sum([...frameStats.values()].map(({ frames, meanMs }) => frames * meanMs));
}

/** The median of a metric over the samples in which it is known. Null unless those are the majority. */
export function medianOver(samples: Sample[], metric: (sample: Sample) => number | null | undefined): number | null {
  const known = samples.flatMap((sample) => metric(sample) ?? []);
  return known.length * 2 > samples.length ? median(known) : null;
}

export function countSamples(samples: Sample[], predicate: (sample: Sample) => boolean): number {
  return samples.filter(predicate).length;
}
