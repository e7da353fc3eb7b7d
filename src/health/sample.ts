import { median } from '../common/statistics.js';
import type { BoardReading } from '../common/types/board.js';
import type { Tally } from './frame-stats.js';
import type { ProcessUsage } from './process-meter.js';

/** The frames between two readings of the board, beside the state of the machine. */
export interface Second {
  spanMs: number;
  reading: BoardReading;
  /** Whether the reading's GPU is the one that runs the network. */
  onGpu: boolean;
  /** Only the cameras that gave a result. */
  tallies: Map<string, Tally>;
  dropped: Map<string, number>;
  usage: ProcessUsage | null;
  /** The share of the device's time that went to wake-ups. */
  wakePct: number;
  overCurrentEvents: number;
  /** Whether the thermal guard was holding the detector back. */
  guarded: boolean;
}

export function sum(values: Iterable<number>): number {
  return [...values].reduce((total, value) => total + value, 0);
}

export function mean(values: number[]): number {
  return sum(values) / values.length;
}

export function framesOf({ tallies }: Second): number {
  return sum([...tallies.values()].map(({ frames }) => frames));
}

/** The time that the detector spent on frames. */
export function busyMsOf({ tallies }: Second): number {
  return sum([...tallies.values()].map(({ frames, meanMs }) => frames * meanMs));
}

/** The median over the seconds in which the figure is known, provided that they are the majority. */
export function typical(seconds: Second[], figure: (second: Second) => number | null | undefined): number | null {
  const known = seconds.flatMap((second) => figure(second) ?? []);
  return known.length * 2 > seconds.length ? median(known) : null;
}

export function count(seconds: Second[], holds: (second: Second) => boolean): number {
  return seconds.filter(holds).length;
}
