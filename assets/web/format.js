/** @import { CountByLabel } from '../../src/common/types/detections.js' */

export const UNKNOWN = '–';

/**
 * Rounds to three significant figures, or to a whole number from 100 up.
 * @type {(value: number | null | undefined, unit: string) => string}
 */
export function quantity(value, unit) {
  if (value === null || value === undefined) return UNKNOWN;
  return `${value >= 100 ? Math.round(value) : Number(value.toPrecision(3))} ${unit}`;
}

const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium', hourCycle: 'h23' });

/** @param {number} epochMs */
export function clockTime(epochMs) {
  return CLOCK.format(epochMs);
}

/**
 * `gpu_idle` becomes `GPU idle`.
 * @param {string} cause
 */
export function causeTitle(cause) {
  const words = cause.replaceAll('_', ' ').replace(/\b(gpu|cpu|id)\b/g, (word) => word.toUpperCase());
  return words.charAt(0).toUpperCase() + words.slice(1);
}

/** @param {CountByLabel} countByLabel */
export function total(countByLabel) {
  return Object.values(countByLabel).reduce((sum, count) => sum + count, 0);
}

/** @param {CountByLabel} countByLabel */
export function describeCounts(countByLabel) {
  return Object.entries(countByLabel)
    .map(([label, count]) => `${count} ${label}`)
    .join(', ');
}
