import { fork } from 'node:child_process';
import { once } from 'node:events';
import { type Problem, UserError } from '../../common/errors.js';
import { packagePath } from '../../common/package.js';
import { describeExit } from '../../common/subprocess/programs.js';
import type { Settings } from '../../config/settings.js';
import type { ModelFlags } from '../context.js';
import type { LocalDetector } from '../local-detector.js';
import { runBench } from './bench.js';
import { loadImages, sceneImages } from './images.js';
import { clockReader, type Session } from './measure.js';
import type { BenchReport } from './report.js';

export interface BenchFlags extends ModelFlags {
  gapsMs: number[];
  gapKind: 'sleep' | 'busy';
  seconds: number;
  longSeconds?: number;
  cameras?: number;
  pictures?: string[];
  format: 'nv12' | 'bgr';
  wake?: Settings['latency']['wake'];
  compareClocks?: boolean;
  json?: boolean;
  svg?: string;
}

export type PhaseOutcome = { report: BenchReport } | { error: Problem };

export function benchSession({ detector, settings, log }: LocalDetector): Session {
  return { detector, onProgress: log.info, readClocks: clockReader(settings.platform.root) };
}

export async function measure(local: LocalDetector, flags: BenchFlags): Promise<BenchReport> {
  const { detector, settings } = local;
  const format = flags.format === 'bgr' ? 'BGR' : 'NV12';
  return runBench(benchSession(local), {
    ...flags,
    images: flags.pictures ? await loadImages(detector, flags.pictures, format) : sceneImages(detector),
    imageSource: flags.pictures ? 'files' : 'test scene',
    busyGap: flags.gapKind === 'busy',
    wake: flags.wake ?? settings.latency.wake,
  });
}

/** In a process of its own, so that a crash in a driver cannot keep this one from restoring the clocks. */
export async function measureInWorker(flags: BenchFlags, stop: AbortSignal): Promise<BenchReport> {
  // In its own process group, which leaves Ctrl-C to this process.
  const child = fork(packagePath('dist/cli/bench/worker.js'), {
    execArgv: [],
    detached: true,
    stdio: ['ignore', 2, 2, 'ipc'],
    signal: stop,
    killSignal: 'SIGKILL',
  });
  let outcome: PhaseOutcome | undefined;
  child.once('message', (message: PhaseOutcome) => {
    outcome = message;
    child.kill('SIGKILL');
  });
  child.send(flags, () => {});
  const [status, signal] = await once(child, 'close');
  if (!outcome)
    throw new UserError('failed', `the measuring process ${describeExit(status, signal)}`, 'try `steadyframe doctor`');
  if ('error' in outcome) throw UserError.from(outcome.error);
  return outcome.report;
}
