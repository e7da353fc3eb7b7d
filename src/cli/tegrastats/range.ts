/** The lowest, mean and highest of the values that were known. */
export class Range {
  count = 0;
  lowest = Number.POSITIVE_INFINITY;
  highest = Number.NEGATIVE_INFINITY;
  private sum = 0;

  get mean(): number {
    return this.sum / this.count;
  }

  add(value: number | null): void {
    if (value === null) return;
    this.count++;
    this.sum += value;
    this.lowest = Math.min(this.lowest, value);
    this.highest = Math.max(this.highest, value);
  }

  include(other: Range): void {
    this.count += other.count;
    this.sum += other.sum;
    this.lowest = Math.min(this.lowest, other.lowest);
    this.highest = Math.max(this.highest, other.highest);
  }
}
