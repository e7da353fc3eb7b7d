import { setTimeout as sleep } from 'node:timers/promises';
import { problemOf } from '../../common/errors.js';
import { LOG_LEVELS, type Log } from '../../common/log/log.js';
import { round } from '../../common/statistics.js';
import { KILL_GRACE_MS } from '../../common/subprocess/hang-detector.js';
import { describeDuration, monotonicMs } from '../../common/time.js';
import { type Check, fail, failWith, type Outcome, skip } from '../doctor/check.js';
import { REPORT_BUG, type Run, type Step } from './step.js';

export interface StepReport extends Check {
  seconds: number;
  evidence: Record<string, unknown>;
  log: string[];
}

const MAX_LOG_LINES = 200;
/** Time for a step to kill its process, or to learn that it cannot. */
const CLEANUP_MS = KILL_GRACE_MS + 1000;
const LOOK_FOR_HANG = 'look in `sudo dmesg` for a driver or a disk that hangs';

export function skippedStep({ name }: Step, reason: string): StepReport {
  return { name, ...skip(reason), seconds: 0, evidence: {}, log: [] };
}

function recordingLog(lines: string[], log: Log): Log {
  const entries = LOG_LEVELS.map((level) => [
    level,
    (line: string) => {
      if (lines.push(line) > MAX_LOG_LINES) lines.shift();
      log[level](line);
    },
  ]);
  return Object.fromEntries(entries);
}

/**
 * A step that throws or hangs fails, and the other steps still run. After `stop`, a running step has until its
 * deadline.
 */
export async function runStep(step: Step, run: Run, log: Log, stop: AbortSignal): Promise<StepReport> {
  const stopped = (): string => `the run was stopped by ${stop.reason}`;
  if (stop.aborted && !step.always) return skippedStep(step, stopped());

  const report = skippedStep(step, '');
  const startMs = monotonicMs();
  const [deadline, done] = [new AbortController(), new AbortController()];
  const timedOut = fail(`it did not finish in ${describeDuration(step.deadlineMs / 1000)}`, LOOK_FOR_HANG);
  const timeOut = async (): Promise<Outcome> => {
    await sleep(step.deadlineMs, undefined, { signal: done.signal });
    deadline.abort();
    return sleep(CLEANUP_MS, timedOut, { signal: done.signal });
  };
  const work = step
    .run({
      run,
      log: recordingLog(report.log, log),
      signal: step.always ? deadline.signal : AbortSignal.any([deadline.signal, stop]),
      note: (evidence) => Object.assign(report.evidence, evidence),
    })
    .catch((error) => {
      if (deadline.signal.aborted) return timedOut;
      return stop.aborted && !step.always ? skip(stopped()) : failWith(problemOf(error), REPORT_BUG);
    });
  const outcome = await Promise.race([work, timeOut()]);
  done.abort();
  return { ...report, ...outcome, seconds: round((monotonicMs() - startMs) / 1000, 1) };
}
