// The CLEAR and identity measures of tracking, as MOTChallenge computes them. Rows are those of `readMotFile`.
import { linearAssignment, UNASSIGNED } from '../../dist/analytics/tracking/assignment.js';
import { byFrame } from '../../dist/analytics/tracking/mot-file.js';
import { iou } from './boxes.js';

const MIN_IOU = 0.5;
/** Outweighs any overlap, so that a pair from the frame before stays while it can. */
const CONTINUITY = 1000;

/** For each label, the track boxes that could be it. */
function overlaps(labels, tracks) {
  return labels.map(({ box }) => {
    const all = tracks.map((track) => iou(box, track.box));
    const columns = [...all.keys()].filter((column) => all[column] >= MIN_IOU);
    return { columns, costs: columns.map((column) => -all[column]) };
  });
}

function countMatches(frames) {
  const lastTrackOf = new Map();
  let pairs = new Map();
  let [matches, switches] = [0, 0];
  for (const { labels, tracks, costMatrix } of frames) {
    const favoured = costMatrix.map(({ columns, costs }, row) => ({
      columns,
      costs: costs.map((cost, at) => cost - (pairs.get(labels[row].id) === tracks[columns[at]].id ? CONTINUITY : 0)),
    }));
    pairs = new Map();
    for (const [row, column] of linearAssignment(favoured, tracks.length).entries()) {
      if (column === UNASSIGNED) continue;
      const [label, track] = [labels[row].id, tracks[column].id];
      matches++;
      if ((lastTrackOf.get(label) ?? track) !== track) switches++;
      lastTrackOf.set(label, track);
      pairs.set(label, track);
    }
  }
  return { matches, switches };
}

/** The boxes that are right when each labelled object may have only one track, for the whole sequence. */
function countIdentityMatches(frames) {
  const columnOf = new Map();
  const together = new Map();
  for (const { labels, tracks, costMatrix } of frames) {
    for (const [row, { id: label }] of labels.entries()) {
      const counts = together.get(label) ?? new Map();
      together.set(label, counts);
      for (const { id } of costMatrix[row].columns.map((column) => tracks[column])) {
        if (!columnOf.has(id)) columnOf.set(id, columnOf.size);
        counts.set(columnOf.get(id), (counts.get(columnOf.get(id)) ?? 0) + 1);
      }
    }
  }
  const rows = [...together.values()];
  const costMatrix = rows.map((counts) => ({
    columns: [...counts.keys()],
    costs: [...counts.values()].map((count) => -count),
  }));
  return linearAssignment(costMatrix, columnOf.size).reduce(
    (sum, column, row) => sum + (rows[row].get(column) ?? 0),
    0,
  );
}

/** MOTA and IDF1 are in percent. A label with a score of 0 is one that MOTChallenge leaves out. */
export function scoreTracks(labelRows, trackRows) {
  const counted = labelRows.filter(({ score }) => score !== 0);
  const tracksIn = byFrame(trackRows);
  const frames = [...byFrame(counted)]
    .filter(([frame]) => tracksIn.has(frame))
    .map(([frame, labels]) => ({
      labels,
      tracks: tracksIn.get(frame),
      costMatrix: overlaps(labels, tracksIn.get(frame)),
    }));
  const { matches, switches } = countMatches(frames);
  const [FP, FN] = [trackRows.length - matches, counted.length - matches];
  return {
    MOTA: 100 * (1 - (FP + FN + switches) / counted.length),
    IDF1: (200 * countIdentityMatches(frames)) / (counted.length + trackRows.length),
    FP,
    FN,
    IDSW: switches,
  };
}
