import t from 'tap';
import { needsShared } from '../support/shared.js';
import { autoMargin, countOfBoxes, countOfTracks, directCount, errorOf, readSequence, SEQUENCES } from './labelled.js';

for (const name of SEQUENCES) {
  t.test(`line counts on ${name}`, needsShared, async (t) => {
    const { labels, detections } = await readSequence(name);
    t.strictSame(countOfTracks(labels, { margin_pct: 0 }), directCount(labels), 'labelled tracks, with no margin');
    t.strictSame(countOfTracks(labels), directCount(labels, autoMargin), 'labelled tracks, with the default');
    const { crossings, missed, extra } = errorOf(countOfBoxes(detections), directCount(labels));
    t.ok(missed + extra < crossings / 3, `a detector's boxes: of ${crossings}, ${missed} missed and ${extra} extra`);
  });
}
