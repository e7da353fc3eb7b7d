import { readFileSync } from 'node:fs';
import t from 'tap';
import { parseMot, readMotFile } from '../../../dist/analytics/tracking/mot-file.js';
import { round } from '../../../dist/common/statistics.js';
import { runCli } from '../../support/cli.js';
import { scoreTracks } from '../../support/mot-score.js';
import { needsShared, sharedPath } from '../../support/shared.js';

const labelsOf = (sequence) => readMotFile(sharedPath(`vision/tracking/${sequence}/gt.txt`));
const references = () => JSON.parse(readFileSync(sharedPath('vision/expected/tracking.json'), 'utf8')).sequences;

t.test('the scorer counts a miss, a false box and a switch', async (t) => {
  const row = (frame, id, left = 0) => ({ frame, id, box: [left, 0, left + 10, 10], score: 1 });
  const labels = [1, 2, 3, 4, 5].map((frame) => row(frame, 1));
  const tracks = [row(1, 7), row(2, 7, 2), row(2, 9), row(3, 7), row(5, 8)];
  t.strictSame(scoreTracks(labels, tracks), { MOTA: 40, IDF1: 60, FP: 1, FN: 1, IDSW: 1 });
});

t.test("the scorer gives TrackEval's figures for ByteTrack's output", needsShared, async (t) => {
  const tracks = await readMotFile(sharedPath('vision/expected/TUD-Campus.bytetrack.txt'));
  const { MOTA, IDF1, ...counts } = scoreTracks(await labelsOf('TUD-Campus'), tracks);
  t.hasStrict(references()['TUD-Campus'].ByteTrack, { MOTA: round(MOTA, 1), IDF1: round(IDF1, 1), ...counts });
});

t.test('the track command scores above both SORT and ByteTrack', needsShared, async (t) => {
  for (const [sequence, { fps, SORT, ByteTrack }] of Object.entries(references())) {
    const { stdout } = await runCli(t, ['track', sharedPath(`vision/tracking/${sequence}/det.txt`), '--fps', `${fps}`]);
    const scores = scoreTracks(await labelsOf(sequence), parseMot(stdout, 'stdout'));
    for (const measure of ['MOTA', 'IDF1']) {
      const best = Math.max(SORT[measure], ByteTrack[measure]);
      t.ok(scores[measure] > best, `${sequence}: ${measure} ${round(scores[measure], 1)} against ${best}`);
    }
  }
});
