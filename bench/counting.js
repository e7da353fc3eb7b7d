// Line counts on two labelled sequences, against a direct count from the labels: node bench/counting.js
import {
  autoMargin,
  countOfBoxes,
  countOfTracks,
  directCount,
  errorOf,
  readSequence,
  SEQUENCES,
} from '../test/analytics/labelled.js';

for (const name of SEQUENCES) {
  const { labels, detections } = await readSequence(name);
  const counts = {
    'direct count': directCount(labels),
    'labelled tracks, no margin': countOfTracks(labels, { margin_pct: 0 }),
    'direct count, with margin': directCount(labels, autoMargin),
    'labelled tracks': countOfTracks(labels),
    'labelled boxes, tracked': countOfBoxes(labels),
    'det.txt, tracked': countOfBoxes(detections),
  };
  console.log(`${name}, in/out at each line`);
  for (const [from, count] of Object.entries(counts)) {
    const { crossings, missed, extra } = errorOf(count, counts['direct count']);
    const lines = count.map((pair) => pair.join('/')).join(' ');
    console.log(`  ${from.padEnd(28)}${lines}  of ${crossings}: ${missed} missed, ${extra} extra`);
  }
}
