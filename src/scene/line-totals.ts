import type { CountByLabel, Direction, LineTotal } from '../mqtt/payloads.js';
import type { Records } from '../store/records.js';

const NONE: LineTotal = { in: {}, out: {} };

/** Labels are users' text, so `constructor` must not be looked up on an object. */
function sum(...parts: CountByLabel[]): CountByLabel {
  const counts = new Map<string, number>();
  for (const [label, count] of parts.flatMap(Object.entries)) counts.set(label, (counts.get(label) ?? 0) + count);
  return Object.fromEntries(counts);
}

function plus(one: LineTotal, other: LineTotal): LineTotal {
  return { in: sum(one.in, other.in), out: sum(one.out, other.out) };
}

function keyOf(camera: string, line: string): string {
  return `${camera}/${line}`;
}

/** Each line's crossings. The store saves a change together with the events of the same turn of the event loop. */
export class LineTotals {
  /** What happened before the database could be read. It is added to what is there, which it must not replace. */
  private early: Map<string, { total: LineTotal; wasReset: boolean }> | null = new Map();

  constructor(private readonly records: Pick<Records, 'get' | 'set' | 'delete'>) {}

  /** Call it as soon as the records hold what earlier runs stored. */
  onLoaded(): void {
    const early = this.early ?? [];
    this.early = null;
    for (const [key, { total, wasReset }] of early) this.write(key, wasReset ? total : plus(this.read(key), total));
  }

  of(camera: string, line: string): LineTotal {
    return this.read(keyOf(camera, line));
  }

  add(camera: string, line: string, direction: Direction, label: string): void {
    const key = keyOf(camera, line);
    this.write(key, plus(this.read(key), { ...NONE, [direction]: { [label]: 1 } }));
  }

  reset(camera: string, line: string): void {
    const key = keyOf(camera, line);
    if (this.early) this.early.set(key, { total: NONE, wasReset: true });
    else this.records.delete(key);
  }

  private read(key: string): LineTotal {
    return { ...NONE, ...(this.early ? this.early.get(key)?.total : (this.records.get(key) as LineTotal | null)) };
  }

  private write(key: string, total: LineTotal): void {
    if (this.early) this.early.set(key, { total, wasReset: this.early.get(key)?.wasReset ?? false });
    else this.records.set(key, total);
  }
}
