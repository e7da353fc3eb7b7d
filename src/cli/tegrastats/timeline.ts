import type { Figures } from './figures.js';
import { Range } from './range.js';

export const MAX_SPANS = 512;

export interface Span {
  /** The index of its first sample. */
  index: number;
  ranges: Partial<Record<keyof Figures, Range>>;
}

function rangeIn(span: Span, name: string): Range {
  span.ranges[name as keyof Figures] ??= new Range();
  return span.ranges[name as keyof Figures] as Range;
}

/** Downsamples a log of any length to at most MAX_SPANS spans, by merging neighbours when the limit is reached. */
export class Timeline {
  spans: Span[] = [];
  private samples = 0;
  private samplesPerSpan = 1;

  add(figures: Figures): void {
    if (this.samples === MAX_SPANS * this.samplesPerSpan) this.halve();
    if (this.samples % this.samplesPerSpan === 0) this.spans.push({ index: this.samples, ranges: {} });
    this.samples++;
    const span = this.spans.at(-1) as Span;
    for (const [name, value] of Object.entries(figures)) if (value !== null) rangeIn(span, name).add(value);
  }

  private halve(): void {
    this.samplesPerSpan *= 2;
    this.spans = this.spans.flatMap((span, at) => {
      if (at % 2 === 1) return [];
      for (const [name, range] of Object.entries(this.spans[at + 1]?.ranges ?? {})) rangeIn(span, name).include(range);
      return span;
    });
  }
}
