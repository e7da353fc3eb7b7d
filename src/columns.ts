/** Labels and their values, one under the other. A row with no value is left out. */
export type Row = [label: string, value: string | null | undefined | false];

const LABEL_WIDTH = 11;

export function labelledLines(rows: Row[]): string[] {
  const shown = rows.filter(([, value]) => value);
  const width = Math.max(LABEL_WIDTH, ...shown.map(([label]) => label.length + 1));
  return shown.map(([label, value]) => `${label.padEnd(width)} ${value}`);
}

/** The parts that are known, as a list. */
export function listed(...parts: Row[1][]): string {
  return parts.filter(Boolean).join(', ');
}
