import { round } from '../../common/statistics.js';
import { lineChart, type Panel } from '../line-chart.js';
import { gapName, heading } from './format.js';
import type { BenchReport, GapResult } from './report.js';
import { CLOCK_NAMES, daemonRow, describeGap, formatMs, verdict } from './verdict.js';

/** The two runs are minutes apart, so a smaller ratio may be only the machine's drift. */
const MIN_SIGNIFICANT_RATIO = 1.1;
const PHASES = ['unlocked', 'locked'] as const;

export type Runs = Record<(typeof PHASES)[number], BenchReport>;

/** Locked and unlocked latency at one gap between frames. `speed_up` is the unlocked median divided by the locked one. */
interface GapComparison {
  gap_ms: number;
  unlocked: GapResult;
  locked: GapResult;
  speed_up: number;
}

/** The shape of `bench --compare-clocks --json`. */
interface ClockComparison extends Runs {
  gaps: GapComparison[];
  verdict: string[];
}

function clocksThatRose({ unlocked, locked }: GapComparison): string[] {
  return (['gpu_mhz', 'cpu_mhz', 'emc_mhz'] as const).flatMap((key) => {
    const [before, after] = [unlocked.clocks[key], locked.clocks[key]];
    return before && after && after > before * MIN_SIGNIFICANT_RATIO
      ? `${CLOCK_NAMES[key]} from ${before} to ${after} MHz`
      : [];
  });
}

function comparisonVerdict(gaps: GapComparison[]): string[] {
  const ranked = gaps.toSorted((a, b) => b.speed_up - a.speed_up);
  const [best, worst] = [ranked[0], ranked.at(-1)];
  if (!best || !worst) return [];
  const change = ({ gap_ms, unlocked, locked }: GapComparison): string =>
    `${describeGap(gap_ms)} a frame takes ${formatMs(locked.p50_ms)} locked and ${formatMs(unlocked.p50_ms)} unlocked`;
  const rose = clocksThatRose(best);
  const clocks = rose.length > 0 ? `The lock raised the clocks: ${rose.join(', ')}.` : 'No clock was seen to rise.';
  if (worst.speed_up < 1 / MIN_SIGNIFICANT_RATIO) {
    return [
      `The locked run was slower: ${change(worst)}.`,
      'Only heat or over-current can make locked clocks slower. Check those and other load, and measure again.',
    ];
  }
  if (best.speed_up < MIN_SIGNIFICANT_RATIO)
    return [`Locking makes no clear difference here: at best, ${change(best)}.`, clocks];
  // A frequency governor slows the frames after every gap. A speed-up at only some gaps is noise.
  const unchanged = gaps.find(({ gap_ms, speed_up }) => gap_ms > 0 && speed_up < MIN_SIGNIFICANT_RATIO);
  if (unchanged) {
    return [
      `The result is mixed: ${change(best)}, but ${change(unchanged)}.`,
      'Stop other work, and measure again with more --seconds.',
    ];
  }
  const advice = rose.length > 0 ? 'Keep clocks.lock on.' : 'Other load may be the cause, so measure again.';
  return [`The locked run was up to ${best.speed_up.toFixed(2)}x as fast: ${change(best)}.`, `${clocks} ${advice}`];
}

export function compareRuns(runs: Runs): ClockComparison {
  const lockedCells = daemonRow(runs.locked)?.gaps ?? [];
  const gaps = (daemonRow(runs.unlocked)?.gaps ?? []).flatMap((unlocked, index) => {
    const locked = lockedCells[index];
    return locked
      ? { gap_ms: unlocked.gap_ms, unlocked, locked, speed_up: round(unlocked.p50_ms / locked.p50_ms, 2) }
      : [];
  });
  // The usual verdict on the gaps would advise locking the clocks, so only the long run and the cameras get one.
  const extras = PHASES.flatMap((phase) => verdict({ ...runs[phase], rows: [] }).map((line) => `${line} (${phase})`));
  return { ...runs, gaps, verdict: [...comparisonVerdict(gaps), ...extras] };
}

export function comparisonAsText({ unlocked, locked, gaps, verdict }: ClockComparison): string {
  const columns = ['p50', 'p99', 'GPU MHz', 'CPU MHz'];
  const half = (cells: string[]): string => cells.map((cell) => cell.padStart(8)).join('');
  const line = (title: string, left: string[], right: string[], last = ''): string =>
    `${title.padEnd(14)}${half(left).padEnd(32)}  |${half(right).padEnd(32)}${last.padStart(10)}`.trimEnd();
  const figures = ({ p50_ms, p99_ms, clocks }: Pick<GapResult, 'p50_ms' | 'p99_ms'> & Partial<GapResult>): string[] => [
    p50_ms.toFixed(2),
    p99_ms.toFixed(2),
    ...[clocks?.gpu_mhz, clocks?.cpu_mhz].map((mhz) => String(mhz ?? '-')),
  ];
  return [
    heading(locked),
    `Milliseconds, as the daemon would run: wake-up ${unlocked.wake} unlocked, ${locked.wake} locked.`,
    '',
    line('', ['unlocked'], ['locked']),
    line('', columns, columns, 'speed-up'),
    ...gaps.map((gap) =>
      line(gapName(gap.gap_ms), figures(gap.unlocked), figures(gap.locked), `${gap.speed_up.toFixed(2)}x`),
    ),
    line('bare network', figures(unlocked.floor), figures(locked.floor)),
    '',
    ...verdict,
  ].join('\n');
}

export function comparisonAsChart({ locked, gaps }: ClockComparison): string {
  const panel = (title: string, pick: (cell: GapResult) => number | null): Panel => ({
    title,
    series: PHASES.map((name) => ({ name, points: gaps.map((gap, x) => [x, pick(gap[name])]) })),
  });
  return lineChart({
    title: heading(locked),
    xTitle: 'Time between frames',
    xNames: gaps.map(({ gap_ms }) => gapName(gap_ms)),
    panels: [
      panel('p50, ms', (cell) => cell.p50_ms),
      panel('p99, ms', (cell) => cell.p99_ms),
      panel('GPU clock, MHz', (cell) => cell.clocks.gpu_mhz),
    ],
  });
}
