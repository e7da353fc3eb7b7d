import type { CountByLabel, Direction, LineTotal } from '../common/types/detections.js';
import type { Records } from '../store/records.js';

interface Crossing {
  camera: string;
  line: string;
  direction: Direction;
  label: string;
}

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
  private early: Map<string, LineTotal> | null = new Map();
  /** A total is shown only once it is on the disk. One that fell after a power cut would look like a reset. */
  private readonly shown = new Map<string, LineTotal>();

  /** `afterSave` calls back, in order, when the changes so far have been stored or the disk has failed. */
  constructor(
    private readonly records: Pick<Records, 'get' | 'set'>,
    private readonly afterSave: (done: () => void) => void,
  ) {}

  /** False until the database has been read. `of` and `reset` need it to be true. */
  get known(): boolean {
    return this.early === null;
  }

  /** Call it as soon as the records hold what earlier runs stored. Each `onShown` tells when `of` has changed. */
  onLoaded(onShown: () => void): void {
    const early = this.early ?? [];
    this.early = null;
    for (const [key, total] of early) this.write(key, plus(this.read(key), total), onShown);
    onShown();
  }

  of(camera: string, line: string): LineTotal {
    const key = keyOf(camera, line);
    return this.shown.get(key) ?? this.read(key);
  }

  add({ camera, line, direction, label }: Crossing, onShown: () => void): void {
    const key = keyOf(camera, line);
    const total = plus(this.read(key), { ...NONE, [direction]: { [label]: 1 } });
    if (this.early) this.early.set(key, total);
    else this.write(key, total, onShown);
  }

  /** Gives the total that it had. */
  reset(camera: string, line: string, onShown: () => void): LineTotal {
    const key = keyOf(camera, line);
    const before = this.read(key);
    this.write(key, NONE, onShown);
    return before;
  }

  private read(key: string): LineTotal {
    return { ...NONE, ...((this.early ?? this.records).get(key) as LineTotal | null) };
  }

  private write(key: string, total: LineTotal, onShown: () => void): void {
    if (!this.shown.has(key)) this.shown.set(key, this.read(key));
    this.records.set(key, total);
    this.afterSave(() => {
      this.shown.set(key, total);
      onShown();
    });
  }
}
