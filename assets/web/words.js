export const UNKNOWN = '–';

/** Three significant figures, but never fewer than the whole number has. */
export function quantity(value, unit) {
  if (value === null || value === undefined) return UNKNOWN;
  return `${value >= 100 ? Math.round(value) : Number(value.toPrecision(3))} ${unit}`;
}

const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium', hourCycle: 'h23' });

export function clockTime(epochMs) {
  return CLOCK.format(epochMs);
}

/** `gpu_idle` becomes `GPU idle`. */
export function causeTitle(cause) {
  const words = cause.replaceAll('_', ' ').replace(/\b(gpu|cpu|id)\b/g, (word) => word.toUpperCase());
  return words[0].toUpperCase() + words.slice(1);
}

export function total(countByLabel) {
  return Object.values(countByLabel).reduce((sum, count) => sum + count, 0);
}

export function listed(countByLabel) {
  return Object.entries(countByLabel)
    .map(([label, count]) => `${count} ${label}`)
    .join(', ');
}
