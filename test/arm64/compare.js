// Compares arm64's `detect --json` of the labelled photos with this machine's. Run by check.sh.
import { readFileSync } from 'node:fs';
import t from 'tap';
import { iou } from '../support/boxes.js';
import { scorePayloads } from '../support/coco-score.js';
import { sharedPath } from '../support/shared.js';

const [here, arm] = process.argv.slice(2).map((file) => readFileSync(file, 'utf8').trim().split('\n').map(JSON.parse));
const labels = JSON.parse(readFileSync(sharedPath('vision/images/annotations.json'), 'utf8'));

/** Each confident box of `from`, and how far from it the closest box of its class in `to` is. */
function distances(from, to) {
  return from.flatMap(({ detections }, photo) =>
    detections
      .filter(({ score }) => score >= 0.4)
      .map((box) => {
        const [closest] = to[photo].detections
          .filter((other) => other.class === box.class)
          .map((other) => ({ overlap: iou(box.box, other.box), scoreGap: Math.abs(box.score - other.score) }))
          .sort((a, b) => b.overlap - a.overlap);
        return closest ?? { overlap: 0, scoreGap: 1 };
      }),
  );
}

t.equal(arm.length, here.length, 'every photo has a result');

for (const [name, all] of Object.entries({ 'on arm64': distances(here, arm), here: distances(arm, here) })) {
  const matches = all.filter(({ overlap, scoreGap }) => overlap >= 0.9 && scoreGap <= 0.05);
  const minOverlap = Math.min(...all.map(({ overlap }) => overlap)).toFixed(4);
  const maxGap = Math.max(...all.map(({ scoreGap }) => scoreGap)).toFixed(4);
  t.ok(
    matches.length / all.length >= 0.96,
    `${matches.length} of ${all.length} boxes have a match ${name}; lowest IoU ${minOverlap}, largest score gap ${maxGap}`,
  );
}

const [mapHere, mapArm] = [here, arm].map((payloads) => scorePayloads(labels, payloads).map);
t.ok(Math.abs(mapHere - mapArm) < 0.003, `mAP is ${mapArm.toFixed(4)} on arm64 and ${mapHere.toFixed(4)} here`);
