import { UserError } from '../../common/errors.js';
import { runChild } from '../../common/subprocess/child.js';
import type { HangLimits } from '../../common/subprocess/hang-detector.js';
import { describeExit } from '../../common/subprocess/programs.js';
import type { WorkerOptions } from '../../common/subprocess/worker-client.js';
import { type BuildOptions, versionOf } from '../../engines/build-options.js';
import { parseErrorLine } from '../../engines/trtexec.js';
import type { LatencyStats } from '../bench/report.js';

interface TimingJob {
  buildOptions: BuildOptions;
  engine: string;
  gapMs: number;
  seconds: number;
}

export interface TrtexecTimes {
  /** The network alone. */
  compute: LatencyStats;
  /** Including the host-to-device and device-to-host transfers. */
  latency: LatencyStats;
}

const MIN_RUNS = 8;
const FIRST_MAJOR_WITHOUT_TRANSFERS = 11;
const MAX_LINES = 100;

/** trtexec's fastest settings for one run at a time: a CUDA graph and a spin wait. */
function timingFlags({ buildOptions, engine, gapMs, seconds }: TimingJob): string[] {
  return [
    `--loadEngine=${engine}`,
    `--idleTime=${gapMs}`,
    `--duration=${seconds}`,
    `--iterations=${MIN_RUNS}`,
    // Otherwise a run is still under way when the sleep begins, and so the gap is shorter than asked.
    '--exposeDMA',
    ...(versionOf(buildOptions.gpu).major < FIRST_MAJOR_WITHOUT_TRANSFERS
      ? ['--useCudaGraph', '--useSpinWait']
      : ['--includeDataTransfers']),
    ...(buildOptions.shapes ? [`--shapes=${buildOptions.shapes}`] : []),
  ];
}

/** Parses trtexec's performance summary. Returns null unless every figure is there. */
export function parseTimes(output: string): TrtexecTimes | null {
  const frames = Number(/Timing trace has (\d+) queries/.exec(output)?.[1]);
  const latencyStats = (title: string): LatencyStats => {
    const line = new RegExp(`\\[I\\] ${title}: (min = .*)`).exec(output)?.[1] ?? '';
    const figure = (name: string): number => Number(new RegExp(`${name} = (\\S+) ms`).exec(line)?.[1]);
    return { frames, p50_ms: figure('median'), p99_ms: figure('percentile\\(99%\\)'), max_ms: figure('max') };
  };
  const times = { compute: latencyStats('GPU Compute Time'), latency: latencyStats('Latency') };
  const figures = Object.values(times).flatMap(Object.values);
  return figures.every((figure) => Number.isFinite(figure) && figure > 0) ? times : null;
}

export async function timeWithTrtexec(
  program: string,
  job: TimingJob,
  limits: HangLimits,
  { log, signal }: WorkerOptions,
): Promise<TrtexecTimes> {
  const kept: string[] = [];
  const ending = await runChild({
    name: 'trtexec',
    command: [program, ...timingFlags(job)],
    limits,
    signal,
    onLine(line) {
      // trtexec prints such a line for every ten runs.
      if (line.includes('Average on ')) return;
      log.debug(line);
      if ((parseErrorLine(line) || /Timing trace has|: min = /.test(line)) && kept.length < MAX_LINES) kept.push(line);
    },
  });
  const times = ending.status === 0 ? parseTimes(kept.join('\n')) : null;
  if (times) return times;
  const exit = ending.status === 0 ? 'printed no timing that can be read' : describeExit(ending.status, ending.signal);
  const details = kept.map(parseErrorLine).find(Boolean);
  throw new UserError(
    'failed',
    `trtexec ${ending.hung ? 'hung, and was killed' : exit}${details ? ` (${details})` : ''}`,
  );
}
