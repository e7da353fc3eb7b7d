import { readFileSync } from 'node:fs';

export interface SavedClock {
  boot_id: string | null;
  clock_at_boot_ms: number;
  clock_ms: number;
}

export function readBootId(): string | null {
  try {
    return readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim();
  } catch {
    return null;
  }
}

/**
 * Events age by the time that the machine has been on, summed over its boots. The date plays no part: a board cannot
 * tell a month without power from a clock that was set wrongly, and the second must not cost it its events.
 * Gives what to add to the monotonic clock to get that time.
 */
export function clockAtBootMs(saved: SavedClock, bootId: string | null, nowMs: number): number {
  if (bootId === null) return saved.clock_ms - nowMs;
  return bootId === saved.boot_id ? saved.clock_at_boot_ms : saved.clock_ms;
}
