import type { BenchReport, GapResult, RemedyResult } from './report.js';

const MAX_FLAT_RATIO = 1.05;
const MAX_CREEP_RATIO = 1.03;
const CLOCK_DROP_RATIO = 0.9;
export const CLOCK_NAMES = { gpu_mhz: 'GPU', emc_mhz: 'memory', cpu_mhz: 'CPU' } as const;

export const formatMs = (value: number): string => `${value.toFixed(2)} ms`;
export const describeGap = (gapMs: number): string => (gapMs > 0 ? `after a gap of ${gapMs} ms` : 'back to back');
const saving = (before = 0, after = 0): string => (before > after ? formatMs(before - after) : 'nothing measurable');
const formatRatio = (value: number, base: number): string => `${(value / base).toFixed(2)}x`;

/** The row that matches the daemon's configuration. */
export function daemonRow({ rows, wake }: BenchReport): RemedyResult | undefined {
  const wakeUp = rows.findIndex((row) => row.remedy === 'wake');
  return rows[wake === 'off' ? wakeUp - 1 : wakeUp];
}

function slowest(cells: GapResult[]): GapResult {
  return cells.reduce((worst, cell) => (cell.p50_ms > worst.p50_ms ? cell : worst));
}

/** Also true when there is no back-to-back run to compare with. */
export function isFlat(cells: GapResult[]): boolean {
  const base = cells.find((cell) => cell.gap_ms === 0);
  return !base || slowest(cells).p50_ms <= base.p50_ms * MAX_FLAT_RATIO;
}

function whyNotFlat(base: GapResult, worst: GapResult): string {
  for (const key of ['gpu_mhz', 'emc_mhz', 'cpu_mhz'] as const) {
    const [before, after] = [base.clocks[key], worst.clocks[key]];
    if (before !== null && after !== null && after < before * CLOCK_DROP_RATIO) {
      return `The ${CLOCK_NAMES[key]} clock fell from ${before} to ${after} MHz in the gap. A wake-up cannot fix that: lock the clocks.`;
    }
  }
  return 'No clock was seen to fall. On a Jetson, lock the clocks anyway; elsewhere, other work may be emptying the caches.';
}

function gapVerdict(report: BenchReport, row: RemedyResult): string[] {
  const base = row.gaps.find((cell) => cell.gap_ms === 0);
  const gapped = row.gaps.filter((cell) => cell.gap_ms > 0);
  const worst = slowest(gapped.length > 0 ? gapped : row.gaps);
  const lines = [
    `A frame takes ${formatMs(worst.p50_ms)} ${describeGap(worst.gap_ms)}, which is ${formatRatio(worst.p50_ms, report.floor.p50_ms)} the bare network.`,
  ];
  if (base && gapped.length > 0) {
    const ratio = formatRatio(worst.p50_ms, base.p50_ms);
    lines.push(
      isFlat(row.gaps)
        ? `Latency is flat: no gap makes it more than ${ratio} of back to back.`
        : `Latency is not flat: that is ${ratio} of back to back. ${whyNotFlat(base, worst)}`,
    );
  }
  const remedies = report.rows.slice(0, report.rows.indexOf(row) + 1);
  const atWorst = remedies.map(({ gaps }) => gaps.find((cell) => cell.gap_ms === worst.gap_ms)?.p50_ms ?? Number.NaN);
  const savings = remedies
    .slice(1)
    .map(({ title }, index) => `${title.replace('+ ', '')} ${saving(atWorst[index], atWorst[index + 1])}`);
  if (savings.length > 0)
    lines.push(`Without the remedies it takes ${formatMs(atWorst[0] ?? 0)}. What each saves: ${savings.join('; ')}.`);
  if (report.wake === 'off') lines.push('The daemon would leave the wake-up off here.');
  return lines;
}

/** What the figures mean, in plain words. */
export function verdict(report: BenchReport): string[] {
  const row = daemonRow(report);
  const lines = row ? gapVerdict(report, row) : [];
  const { creep, many_cameras: many } = report;
  if (creep) {
    const change = `the last ${creep.stretch_s} s took ${formatRatio(creep.last_p50_ms, creep.first_p50_ms)} the time of the first`;
    const steady = creep.last_p50_ms <= creep.first_p50_ms * MAX_CREEP_RATIO;
    lines.push(steady ? `Latency does not creep: ${change}.` : `Latency creeps: ${change}. Look at heat and clocks.`);
  }
  if (many) {
    const outcome =
      many.dropped === 0
        ? 'lose no frame'
        : `lose ${many.dropped} of ${many.dropped + many.frames} frames; set max_fps`;
    lines.push(`${many.cameras} cameras at ${many.fps} frames a second, decoding aside, ${outcome}.`);
  }
  return lines;
}
