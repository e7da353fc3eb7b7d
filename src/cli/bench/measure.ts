import { readClocks } from '../../board/read-clocks.js';
import { median, round } from '../../common/statistics.js';
import { monotonicMs } from '../../common/time.js';
import type { WakeMode } from '../../common/types/model.js';
import type { Detector } from '../../vision/detector/detector.js';
import type { Contender, Replay, Sample } from './contenders.js';
import { type Cell, type Clocks, type Creep, type ManyCameras, type Row, type Spread, spreadOf } from './report.js';

export interface Session {
  detector: Detector;
  readClocks(): Promise<Clocks>;
  onProgress(message: string): void;
}

const CAMERA_FPS = 30;
export const CAMERA_GAP_MS = 33;
const FEWEST_FRAMES = 8;
const MOST_FRAMES = 1000;
const MOST_ROUNDS = 5;
const CREEP_POINTS = 30;
const LONGEST_STRETCH_S = 60;

/** Reads the clocks of the board under `platform.root`. */
export function clocksUnder(root: string): Session['readClocks'] {
  return async () => {
    const { gpuMhz, cpuMhz, emcMhz } = await readClocks(root);
    return { gpu_mhz: gpuMhz, cpu_mhz: cpuMhz, emc_mhz: emcMhz };
  };
}

const totalsOf = (samples: Sample[]): number[] => samples.map((sample) => sample.totalMs);

function stagesOf(samples: Sample[]): Cell['stages_ms'] {
  if (samples[0]?.inferMs === undefined) return null;
  const middle = (pick: (sample: Required<Sample>) => number): number =>
    round(median((samples as Required<Sample>[]).map(pick)), 3);
  return {
    queue: middle(({ totalMs, preMs, inferMs, postMs }) => Math.max(0, totalMs - preMs - inferMs - postMs)),
    pre: middle(({ preMs }) => preMs),
    infer: middle(({ inferMs }) => inferMs),
    post: middle(({ postMs }) => postMs),
    all_but_infer: middle(({ totalMs, inferMs }) => totalMs - inferMs),
  };
}

function medianClocks(readings: Clocks[]): Clocks {
  const middle = (key: keyof Clocks): number | null =>
    median(readings.flatMap((reading) => reading[key] ?? [])) || null;
  return { gpu_mhz: middle('gpu_mhz'), cpu_mhz: middle('cpu_mhz'), emc_mhz: middle('emc_mhz') };
}

/** Contenders take turns in short blocks, and so does the floor, so that a drift in the machine's speed touches all alike. */
export async function measureGaps(
  { detector, readClocks, onProgress }: Session,
  contenders: Contender[],
  gapsMs: number[],
  secondsEach: number,
): Promise<{ floor: Spread; rows: Row[] }> {
  const rows: Row[] = contenders.map(({ remedy, title }) => ({ remedy, title, gaps: [] }));
  const bare: number[] = [];
  for (const gapMs of gapsMs) {
    const frames = Math.min(MOST_FRAMES, Math.max(FEWEST_FRAMES, (secondsEach * 1000) / (gapMs + detector.frameMs)));
    const rounds = Math.min(MOST_ROUNDS, Math.floor(frames / FEWEST_FRAMES));
    const taken = contenders.map((contender) => ({ contender, samples: [] as Sample[], clocks: [] as Clocks[] }));
    for (let turn = 1; turn <= rounds; turn++) {
      onProgress(`gap of ${gapMs} ms: round ${turn} of ${rounds}`);
      for (const { contender, samples, clocks } of taken) {
        samples.push(...(await contender.run(gapMs, Math.ceil(frames / rounds))));
        clocks.push(await readClocks());
      }
      // The first runs follow a gap, and are not back to back.
      const runs = Math.min(100, Math.ceil(200 / detector.frameMs));
      bare.push(...(await detector.timeBare(runs + Math.ceil(runs / 4))).slice(-runs));
    }
    for (const [index, { samples, clocks }] of taken.entries()) {
      rows[index]?.gaps.push({
        gap_ms: gapMs,
        ...spreadOf(totalsOf(samples)),
        stages_ms: stagesOf(samples),
        boxes_per_frame: round(samples.reduce((sum, sample) => sum + sample.detections, 0) / samples.length, 1),
        clocks: medianClocks(clocks),
      });
    }
  }
  return { floor: spreadOf(bare), rows };
}

/** A long run at a camera's pace. */
export async function measureCreep(
  { detector, readClocks, onProgress }: Session,
  run: Contender['run'],
  seconds: number,
): Promise<Creep> {
  const frames = Math.ceil((seconds * 1000) / CREEP_POINTS / (CAMERA_GAP_MS + detector.frameMs));
  const startMs = monotonicMs();
  const blocks: number[][] = [];
  const series: Creep['series'] = [];
  while (blocks.length < CREEP_POINTS) {
    const totals = totalsOf(await run(CAMERA_GAP_MS, frames));
    blocks.push(totals);
    series.push({ at_s: round((monotonicMs() - startMs) / 1000, 1), ...spreadOf(totals), clocks: await readClocks() });
    onProgress(`long run: part ${blocks.length} of ${CREEP_POINTS}`);
  }
  const stretchS = Math.min(LONGEST_STRETCH_S, seconds / 5);
  const blocksInStretch = Math.max(1, Math.round((CREEP_POINTS * stretchS) / seconds));
  return {
    gap_ms: CAMERA_GAP_MS,
    stretch_s: round((blocksInStretch * seconds) / CREEP_POINTS, 1),
    first_p50_ms: spreadOf(blocks.slice(0, blocksInStretch).flat()).p50_ms,
    last_p50_ms: spreadOf(blocks.slice(-blocksInStretch).flat()).p50_ms,
    overall: spreadOf(blocks.flat()),
    series,
  };
}

export async function measureCameras(
  { detector, pictures }: Replay,
  cameras: number,
  seconds: number,
  wake: WakeMode,
): Promise<ManyCameras> {
  const plan = { cameras, periodMs: 1000 / CAMERA_FPS, framesEach: Math.ceil(seconds * CAMERA_FPS), wake };
  const { samples, dropped } = await detector.loop.replayCameras(pictures, plan);
  return { cameras, fps: CAMERA_FPS, dropped, ...spreadOf(totalsOf(samples)) };
}
