import { type CostRow, linearAssignment, UNASSIGNED } from './assignment.js';
import { firstFrom, type Observation } from './observations.js';
import type { Track } from './track.js';

/** A weak box must fit this much better than a published one. */
const COST_OF_WEAK = 7.8;
/** Bounds the work for a heap of boxes in one place. */
const MOST_OFFERS = 16;
const PASSER_IOU = 0.35;

function offersFor(followed: Track, sightings: Observation[]): CostRow {
  const columns: number[] = [];
  const gains: number[] = [];
  let toBeat = 0;
  const { fromX, toX, takesWeak } = followed;
  for (let at = firstFrom(sightings, fromX); at < sightings.length; at++) {
    const sighting = sightings[at] as Observation;
    if (sighting.x > toX || !(sighting.isPublished || takesWeak)) break;
    const gain = followed.gainFrom(sighting) - (sighting.isPublished ? 0 : COST_OF_WEAK);
    if (!(gain > toBeat)) continue;
    const place = gains.length < MOST_OFFERS ? gains.length : gains.indexOf(toBeat);
    columns[place] = at;
    gains[place] = gain;
    if (gains.length === MOST_OFFERS) toBeat = Math.min(...gains);
  }
  return { columns, costs: gains.map((gain) => -gain) };
}

/** Shows each of `waiting` its box, if it has one. Gives those that have none, and the boxes that none took. */
export function match(waiting: Track[], sightings: Observation[]): [unmatched: Track[], free: Observation[]] {
  if (sightings.length === 0) return [waiting, sightings];
  const offers = waiting.map((each) => offersFor(each, sightings));
  const columns = linearAssignment(offers, sightings.length);
  const unmatched = waiting.filter((_, row) => columns[row] === UNASSIGNED);
  const passers = unmatched.filter((each) => each.isConfirmed && !each.isParked);
  const isTaken = new Uint8Array(sightings.length);
  waiting.forEach((each, row) => {
    const column = columns[row] as number;
    if (column === UNASSIGNED) return;
    const sighting = sightings[column] as Observation;
    each.see(sighting, each.isParked && passers.some((passer) => passer.overlapWith(sighting.box) > PASSER_IOU));
    isTaken[column] = 1;
  });
  return [unmatched, sightings.filter((_, column) => !isTaken[column])];
}
