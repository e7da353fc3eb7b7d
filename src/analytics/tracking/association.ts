import { type CostRow, linearAssignment, UNASSIGNED } from './assignment.js';
import { lowerBound, type Observation } from './observations.js';
import type { Track } from './track.js';

/** Limits the work when many boxes are in one place. Each track keeps the candidates with the lowest costs. */
const MAX_CANDIDATES = 16;
const OCCLUDER_IOU = 0.35;

function costRow(track: Track, observations: Observation[]): CostRow {
  const columns: number[] = [];
  const costs: number[] = [];
  let maxCost = 0;
  const { gateLeft, gateRight, acceptsWeak } = track;
  for (let column = lowerBound(observations, gateLeft); column < observations.length; column++) {
    const observation = observations[column] as Observation;
    if (observation.x > gateRight || !(observation.isPublished || acceptsWeak)) break;
    const cost = track.cost(observation);
    if (!(cost < maxCost)) continue;
    const slot = costs.length < MAX_CANDIDATES ? costs.length : costs.indexOf(maxCost);
    columns[slot] = column;
    costs[slot] = cost;
    if (costs.length === MAX_CANDIDATES) maxCost = Math.max(...costs);
  }
  return { columns, costs };
}

/** Updates each track with the observation assigned to it. Returns the unmatched tracks and observations. */
export function associate(tracks: Track[], observations: Observation[]): [Track[], Observation[]] {
  if (observations.length === 0) return [tracks, observations];
  const costMatrix = tracks.map((track) => costRow(track, observations));
  const columns = linearAssignment(costMatrix, observations.length);
  const unmatched = tracks.filter((_, row) => columns[row] === UNASSIGNED);
  const occluders = unmatched.filter((track) => track.isConfirmed && !track.isStationary);
  const isAssigned = new Uint8Array(observations.length);
  tracks.forEach((track, row) => {
    const column = columns[row] as number;
    if (column === UNASSIGNED) return;
    const observation = observations[column] as Observation;
    const mayBeOccluder =
      track.isStationary && occluders.some((other) => other.predictedIou(observation.box) > OCCLUDER_IOU);
    track.update(observation, mayBeOccluder);
    isAssigned[column] = 1;
  });
  return [unmatched, observations.filter((_, column) => !isAssigned[column])];
}
