import type { Check, Result } from './check.js';

const NAME_WIDTH = 14;
const TALLY: Record<Result, string> = { pass: 'passed', warn: 'warned', fail: 'failed', skip: 'skipped' };

export function describeCheck({ name, result, detail, fix }: Check, nameWidth = NAME_WIDTH): string {
  const label = `${result === 'fail' ? 'FAIL' : result}  ${name.padEnd(nameWidth)} `;
  return `${label}${detail}${fix ? `\n${' '.repeat(label.length)}fix: ${fix}` : ''}`;
}

export function tally(checks: Check[]): string {
  const counts = Object.entries(TALLY).map(
    ([wanted, word]) => `${checks.filter(({ result }) => result === wanted).length} ${word}`,
  );
  return `${counts.join(', ')}.`;
}
