import type { ClocksPhase } from '../../board/clocks/compare.js';
import { type HangLimits, LOAD_LIMITS } from '../../common/subprocess/hang-detector.js';
import { workerClient } from '../../common/subprocess/worker-client.js';
import { gapName } from '../bench/present.js';
import type { Cell } from '../bench/report.js';
import { daemonRow, isFlat, ms, verdict } from '../bench/verdict.js';
import { fail, type Outcome, pass, skip, warn } from '../doctor/check.js';
import { type GapPlan, NO_ENGINE, REPORT_IT, type Step, type StepContext } from './step.js';
import { type TrtexecTimes, timeWithTrtexec } from './trtexec-timing.js';
import type { Questions } from './worker.js';

/** Four remedies, each with a lead-in, and as much again to spare. */
const RUNS_PER_GAP = 10;
const FEWEST_FRAMES = 16;
/** Both run one engine as a graph, so more than this is a fault of ours. */
const SLOWER_THAN_TRTEXEC = { factor: 1.25, ms: 0.3 };

/** Between long gaps a process can use less CPU time than the kernel counts, so only the deadline tells a hang. */
function limitsOf({ gapsMs, seconds }: GapPlan): HangLimits {
  const runsMs = gapsMs.reduce((sum, gapMs) => sum + Math.max(1000 * seconds, FEWEST_FRAMES * gapMs), 0);
  return { stallMs: Number.POSITIVE_INFINITY, deadlineMs: LOAD_LIMITS.deadlineMs + RUNS_PER_GAP * runsMs };
}

async function unlessLockWasLost({ run }: StepContext, phase: ClocksPhase, outcome: Outcome): Promise<Outcome> {
  const doubts = phase === 'locked' ? await run.clocks.doubts() : [];
  if (doubts.length === 0) return outcome;
  return fail(
    `the lock did not hold: by the end, ${doubts.join(', and ')}`,
    'check the cooling, and stop whatever else sets the clocks, such as jtop',
  );
}

async function bench(context: StepContext, phase: ClocksPhase): Promise<Outcome> {
  const { run, log, signal, note } = context;
  const { engine, plan, settings } = run;
  run.bench = null;
  const reason = engine ? await run.clocks.reach(phase) : null;
  if (!engine || reason) return skip(reason ?? NO_ENGINE);

  const ask = workerClient<Questions>('cli/selftest/worker.js', limitsOf(plan));
  const about = { ...engine, ...plan, root: settings.platform.root, wake: settings.latency.wake };
  const report = await ask('bench', about, { log, signal });
  run.bench = report;
  note({ ...report, verdict: verdict(report) });
  const cells = daemonRow(report)?.gaps ?? [];
  const detail = `frame to boxes: ${cells.map(({ gap_ms, p50_ms }) => `${gapName(gap_ms)} ${ms(p50_ms)}`).join(', ')}`;
  // Unlocked, it is expected to rise with the gap.
  const outcome = phase === 'locked' && !isFlat(cells) ? warn(`${detail}, which is not flat`, REPORT_IT) : pass(detail);
  return unlessLockWasLost(context, phase, outcome);
}

export function compareWithTrtexec(pairs: { ours: Cell; theirs: TrtexecTimes }[]): Outcome {
  const figures = pairs.map(({ ours, theirs }) => ({
    gap: gapName(ours.gap_ms),
    oursMs: ours.stages_ms?.infer ?? Number.NaN,
    theirsMs: theirs.compute.p50_ms,
  }));
  const each = figures.map(({ gap, oursMs, theirsMs }) => `${gap} ${ms(theirsMs)} (ours ${oursMs.toFixed(2)})`);
  const detail = `the network: ${each.join(', ')}`;
  const { factor, ms: leastMs } = SLOWER_THAN_TRTEXEC;
  const isSlower = figures.some(({ oursMs, theirsMs }) => oursMs > Math.max(theirsMs * factor, theirsMs + leastMs));
  return isSlower ? warn(`${detail}; ours is slower`, REPORT_IT) : pass(detail);
}

async function trtexec(context: StepContext, phase: ClocksPhase): Promise<Outcome> {
  const { run, log, signal, note } = context;
  const { engine, plan } = run;
  const reason = engine ? await run.clocks.reach(phase) : null;
  if (!engine || reason) return skip(reason ?? NO_ENGINE);

  // It runs even where our own loop has failed, which tells whose fault that was.
  const timings: (TrtexecTimes & { gap_ms: number })[] = [];
  note({ gaps: timings });
  for (const gapMs of plan.gapsMs) {
    log.info(`trtexec --idleTime=${gapMs}`);
    const job = { recipe: engine.order.buildOptions, engine: engine.file, gapMs, seconds: plan.seconds };
    timings.push({ gap_ms: gapMs, ...(await timeWithTrtexec(engine.trtexec, job, limitsOf(plan), { log, signal })) });
  }
  const cells = (run.bench && daemonRow(run.bench)?.gaps) ?? [];
  const pairs = timings.flatMap((theirs, index) => (cells[index] ? { ours: cells[index], theirs } : []));
  const outcome =
    pairs.length > 0 ? compareWithTrtexec(pairs) : skip('trtexec ran, but there is no benchmark to set it beside');
  return unlessLockWasLost(context, phase, outcome);
}

/** The gap benchmark, and NVIDIA's own at the same gaps. */
export function gapSteps(phase: ClocksPhase, plan: GapPlan): Step[] {
  const { deadlineMs } = limitsOf(plan);
  return [
    { name: `bench ${phase}`, deadlineMs, run: (context) => bench(context, phase) },
    { name: `trtexec ${phase}`, deadlineMs, run: (context) => trtexec(context, phase) },
  ];
}
