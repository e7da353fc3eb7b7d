import type { BenchReport, Cell, Row } from './report.js';

const FLAT = 1.05;
const NO_CREEP = 1.03;
const CLOCK_FELL = 0.9;
export const CLOCK_NAMES = { gpu_mhz: 'GPU', emc_mhz: 'memory', cpu_mhz: 'CPU' } as const;

export const ms = (value: number): string => `${value.toFixed(2)} ms`;
export const moment = (gapMs: number): string => (gapMs > 0 ? `after a gap of ${gapMs} ms` : 'back to back');
const saving = (before = 0, after = 0): string => (before > after ? ms(before - after) : 'nothing measurable');
const times = (value: number, base: number): string => `${(value / base).toFixed(2)}x`;

/** The row that stands for what the daemon would do. */
export function daemonRow({ rows, wake }: BenchReport): Row | undefined {
  const waking = rows.findIndex((row) => row.remedy === 'wake');
  return rows[wake === 'off' ? waking - 1 : waking];
}

function slowest(cells: Cell[]): Cell {
  return cells.reduce((worst, cell) => (cell.p50_ms > worst.p50_ms ? cell : worst));
}

/** True also where there is no run back to back to compare with. */
export function isFlat(cells: Cell[]): boolean {
  const base = cells.find((cell) => cell.gap_ms === 0);
  return !base || slowest(cells).p50_ms <= base.p50_ms * FLAT;
}

function whyNotFlat(base: Cell, worst: Cell): string {
  for (const key of ['gpu_mhz', 'emc_mhz', 'cpu_mhz'] as const) {
    const [before, after] = [base.clocks[key], worst.clocks[key]];
    if (before !== null && after !== null && after < before * CLOCK_FELL) {
      return `The ${CLOCK_NAMES[key]} clock fell from ${before} to ${after} MHz in the gap. Waking cannot mend that: lock the clocks.`;
    }
  }
  return 'No clock was seen to fall. On a Jetson, lock the clocks all the same; elsewhere, other work may be emptying the caches.';
}

function aboutGaps(report: BenchReport, row: Row): string[] {
  const base = row.gaps.find((cell) => cell.gap_ms === 0);
  const gapped = row.gaps.filter((cell) => cell.gap_ms > 0);
  const worst = slowest(gapped.length > 0 ? gapped : row.gaps);
  const lines = [
    `A frame takes ${ms(worst.p50_ms)} ${moment(worst.gap_ms)}, which is ${times(worst.p50_ms, report.floor.p50_ms)} the bare network.`,
  ];
  if (base && gapped.length > 0) {
    const ratio = times(worst.p50_ms, base.p50_ms);
    lines.push(
      isFlat(row.gaps)
        ? `Latency is flat: no gap makes it more than ${ratio} of back to back.`
        : `Latency is not flat: that is ${ratio} of back to back. ${whyNotFlat(base, worst)}`,
    );
  }
  const ladder = report.rows.slice(0, report.rows.indexOf(row) + 1);
  const atWorst = ladder.map(({ gaps }) => gaps.find((cell) => cell.gap_ms === worst.gap_ms)?.p50_ms ?? Number.NaN);
  const savings = ladder
    .slice(1)
    .map(({ title }, index) => `${title.replace('+ ', '')} ${saving(atWorst[index], atWorst[index + 1])}`);
  if (savings.length > 0)
    lines.push(`Without the remedies it takes ${ms(atWorst[0] ?? 0)}. What each saves: ${savings.join('; ')}.`);
  if (report.wake === 'off') lines.push('The daemon would leave the wake-up off here.');
  return lines;
}

/** What the figures mean, in plain words. */
export function verdict(report: BenchReport): string[] {
  const row = daemonRow(report);
  const lines = row ? aboutGaps(report, row) : [];
  const { creep, many_cameras: many } = report;
  if (creep) {
    const change = `the last ${creep.stretch_s} s took ${times(creep.last_p50_ms, creep.first_p50_ms)} the time of the first`;
    const steady = creep.last_p50_ms <= creep.first_p50_ms * NO_CREEP;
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
