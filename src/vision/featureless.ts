import { median } from '../statistics.js';

// Whether frames show anything. Brightness is in levels from 0 to 255.

/** The mean brightness of each cell of a coarse grid, row by row, measured twice with independent noise. */
export interface BrightnessGrid {
  columns: number;
  even: Float32Array;
  odd: Float32Array;
}

/** Compression turns a sensor's noise into blotches nearly this strong, which differ from frame to frame. */
const MIN_EDGE_IN_FRAME = 1.5;
const MIN_LASTING_EDGE = 0.5;
/** Of a row's brightness. Light that comes through a cover is never quite even. */
const MIN_CONTRAST = 0.02;
/** How far above chance a row's edges must be, in standard deviations. */
const MIN_SIGNIFICANCE = 5;
const MIN_AVERAGED_SAMPLES = 6;
const MAX_AVERAGED_SAMPLES = 16;
/** Cameras and recorders draw a clock, a name or "no signal" even over black. */
const MAX_CAPTIONS = 3;
/** Of the grid's 36. It allows text a tenth of the frame high, whose edges reach into the rows beside it. */
const MAX_CAPTION_ROWS = 7;
/** Text stands out, while the few rows that show of a dark scene do not. */
const MIN_CAPTION_EDGE = 3;

/** How far each inner cell lies from the mean of its neighbours, across and down. Even shading gives zero. */
function edgesByRow(cells: Float32Array, columns: number): number[][] {
  const at = (index: number): number => cells[index] ?? 0;
  return Array.from({ length: cells.length / columns - 2 }, (_, row) => {
    const edges: number[] = [];
    for (let cell = (row + 1) * columns + 1; cell < (row + 2) * columns - 1; cell++) {
      for (const step of [1, columns]) edges.push(at(cell) - (at(cell - step) + at(cell + step)) / 2);
    }
    return edges;
  });
}

/** The root mean square of the edges that both measurements of each row share. It is 0 where they are too faint. */
function detailByRow({ even, odd, columns }: BrightnessGrid, minEdge: number): number[] {
  const oddEdges = edgesByRow(odd, columns);
  const rows = edgesByRow(even, columns).map((edges, row) => {
    let [shared, noise] = [0, 0];
    for (const [index, edge] of edges.entries()) {
      const twin = oddEdges[row]?.[index] ?? 0;
      shared += (edge * twin) / edges.length;
      noise += (edge - twin) ** 2 / 2 / edges.length;
    }
    const brightness = median([...even.subarray((row + 1) * columns, (row + 2) * columns)]);
    return { shared, chance: noise / Math.sqrt(edges.length), floor: Math.max(minEdge, MIN_CONTRAST * brightness) };
  });
  const byChance = MIN_SIGNIFICANCE * median(rows.map(({ chance }) => chance));
  return rows.map(({ shared, floor }) => (shared > Math.max(byChance, floor ** 2) ? Math.sqrt(shared) : 0));
}

/** Whether there is more than noise, even shading and a few lines of text. */
function hasFeatures(grid: BrightnessGrid, minEdge: number): boolean {
  const rows = detailByRow(grid, minEdge);
  const bands: number[][] = [];
  for (const [row, detail] of rows.entries()) {
    if (detail === 0) continue;
    if (!rows[row - 1]) bands.push([]);
    bands.at(-1)?.push(detail);
  }
  const isCaption = (band: number[]): boolean =>
    band.length <= MAX_CAPTION_ROWS && Math.max(...band) >= MIN_CAPTION_EDGE;
  return bands.length > MAX_CAPTIONS || !bands.every(isCaption);
}

/** Samples in a row that show nothing. A dark scene that is lost in the noise of each frame still shows in their mean. */
export class FeaturelessRun {
  private count = 0;
  /** Its two halves are the means of the even and of the odd samples. */
  private readonly mean: BrightnessGrid;

  constructor(
    readonly sinceMs: number,
    { columns, even }: BrightnessGrid,
  ) {
    this.mean = { columns, even: new Float32Array(even.length), odd: new Float32Array(even.length) };
  }

  /** Says whether the run goes on. */
  extend(sample: BrightnessGrid): boolean {
    if (hasFeatures(sample, MIN_EDGE_IN_FRAME)) return false;
    const half = this.count % 2 === 0 ? this.mean.even : this.mean.odd;
    const weight = 1 / Math.min(Math.floor(this.count / 2) + 1, MAX_AVERAGED_SAMPLES / 2);
    for (const [cell, level] of half.entries()) {
      half[cell] = level + weight * (((sample.even[cell] ?? 0) + (sample.odd[cell] ?? 0)) / 2 - level);
    }
    return ++this.count < MIN_AVERAGED_SAMPLES || !hasFeatures(this.mean, MIN_LASTING_EDGE);
  }

  /** A very slow camera takes a while to give enough samples for a dark scene to show. */
  get isConclusive(): boolean {
    return this.count >= MIN_AVERAGED_SAMPLES;
  }
}
