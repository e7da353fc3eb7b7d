import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { detectPlatform } from '../../board/platform.js';
import { messageOf, UserError } from '../../common/errors.js';
import type { Log } from '../../common/log/log.js';
import { LOAD_LIMITS } from '../../common/subprocess/hang-detector.js';
import type { Settings } from '../../config/settings.js';
import { refuseBesideDaemon } from '../running-daemon.js';
import { Clocks } from './clocks.js';
import { buildEngine } from './engine-step.js';
import { gapSteps } from './gap-steps.js';
import { notRun, perform } from './perform.js';
import { type Report, reporter } from './report.js';
import type { GapPlan, Run, Step } from './step.js';
import { readSysfs, readTegrastats } from './telemetry-steps.js';
import { compareZeroCopy } from './zero-copy-step.js';

export interface SelftestOptions {
  settings: Settings;
  env: NodeJS.ProcessEnv;
  plan: GapPlan;
  log: Log;
  stop: AbortSignal;
  /** Called before the first step and after each, so that a board which goes down leaves word of how far it came. */
  onReport(report: Report): void;
}

const MINUTE_MS = 60_000;
/** Longer than the time-outs of all the programs that it runs, so that a restore never overtakes a lock. */
const CLOCKS_DEADLINE_MS = 5 * MINUTE_MS;

/** The GPU is used first, as on L4T 35 its clock can be missing from sysfs until then. */
export function stepsFor(plan: GapPlan): Step[] {
  return [
    { name: 'engine', deadlineMs: 180 * MINUTE_MS, run: buildEngine },
    { name: 'zero-copy', deadlineMs: LOAD_LIMITS.deadlineMs, run: compareZeroCopy },
    { name: 'sysfs', deadlineMs: MINUTE_MS, run: readSysfs },
    { name: 'tegrastats', deadlineMs: MINUTE_MS, run: readTegrastats },
    ...gapSteps('unlocked', plan),
    { name: 'lock', deadlineMs: CLOCKS_DEADLINE_MS, run: (context) => context.run.clocks.lock(context) },
    ...gapSteps('locked', plan),
    {
      name: 'restore',
      deadlineMs: CLOCKS_DEADLINE_MS,
      always: true,
      run: (context) => context.run.clocks.restore(context),
    },
  ];
}

function makeScratch(): Promise<string> {
  return mkdtemp(join(tmpdir(), 'steadyframe-selftest-')).catch((error) => {
    throw new UserError(
      'failed',
      `no folder can be made in ${tmpdir()} (${messageOf(error)})`,
      `set TMPDIR to another`,
    );
  });
}

/** Throws only before the first step. */
export async function runSelftest(options: SelftestOptions, steps = stepsFor(options.plan)): Promise<Report> {
  const { settings, env, plan, log, stop, onReport } = options;
  await refuseBesideDaemon('the self-test', settings, env);
  const platform = await detectPlatform(settings.platform.root, env);
  const clocks = new Clocks(settings.platform.root, platform, env);
  const reportOf = reporter(settings, platform);
  const results = steps.map((step) => notRun(step, 'the run ended before this step did'));

  return clocks.withClaim(async () => {
    const run: Run = { settings, env, platform, plan, scratch: await makeScratch(), clocks, engine: null, bench: null };
    try {
      onReport(reportOf(results));
      for (const [index, step] of steps.entries()) {
        if (!stop.aborted) log.info(`step ${index + 1} of ${steps.length}: ${step.name}`);
        results[index] = await perform(step, run, log, stop);
        try {
          onReport(reportOf(results));
        } catch (error) {
          // A full disk must not keep the clocks from being restored.
          log.error(messageOf(error));
        }
      }
      return reportOf(results);
    } finally {
      await rm(run.scratch, { recursive: true, force: true });
    }
  });
}
