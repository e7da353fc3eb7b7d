// A simulated camera and detector: boxes jitter, nearer objects cut and hide farther ones, and NMS drops overlaps.
import { Tracker } from '../../../dist/analytics/tracking/tracker.js';
import { iou } from '../../support/boxes.js';
import { randomFrom } from '../../support/random.js';

export const MIN_SCORE = 0.25;
const NMS_IOU = 0.45;
const MIN_VISIBLE = 0.3;

export function boxAround(x, y, width, height) {
  return [x - width / 2, y - height / 2, x + width / 2, y + height / 2];
}

export function newTracker() {
  let lastId = 0;
  return new Tracker(() => ++lastId);
}

/** The wider part that shows beside a box which covers most of this one's height. */
function beside([left, top, right, bottom], front) {
  const covered = Math.min(bottom, front[3]) - Math.max(top, front[1]);
  if (covered < 0.6 * (bottom - top) || front[0] >= right || front[2] <= left) return [left, top, right, bottom];
  return front[0] - left > right - front[2] ? [left, top, front[0], bottom] : [front[2], top, right, bottom];
}

function detect(actors, seconds, random, { jitter, missShare }) {
  const noise = () => 2 * (random() + random() + random() - 1.5);
  const wholes = actors.map((actor) => actor.boxAt(seconds));
  const found = actors.flatMap(({ labelAt = () => 'car', scoreAt = () => 0.8, isScenery }, actor) => {
    const whole = wholes[actor];
    if (!whole || isScenery) return [];
    const shown = wholes.slice(0, actor).filter(Boolean).reduce(beside, whole);
    const [width, height] = [whole[2] - whole[0], whole[3] - whole[1]];
    const visible = (shown[2] - shown[0]) / width;
    if (visible < MIN_VISIBLE || random() < missShare) return [];
    const box = shown.map((side, index) => side + jitter * noise() * (index % 2 ? height : width));
    const score = scoreAt(seconds) * visible * (1 + 0.04 * noise());
    return [{ actor, label: labelAt(seconds, random), class: 0, score, box }];
  });
  const kept = [];
  for (const each of found.sort((a, b) => b.score - a.score)) {
    if (!kept.some(({ label, box }) => label === each.label && iou(box, each.box) > NMS_IOU)) kept.push(each);
  }
  return {
    detections: kept.filter(({ score }) => score > MIN_SCORE),
    weak: kept.filter(({ score }) => score > 0.1 && score <= MIN_SCORE),
  };
}

/** `actors` come nearest first, each with `boxAt(seconds)`. Every box says which `actor` it shows. */
export function simulateFrames({ actors, seconds }, { fps, seed = 1, dropShare = 0, jitter = 0.02, missShare = 0.02 }) {
  const random = randomFrom(seed);
  const frames = [];
  for (let at = random() / fps; at < seconds; at += 1 / fps) {
    if (random() >= dropShare) frames.push({ atMs: at * 1000, ...detect(actors, at, random, { jitter, missShare }) });
  }
  return frames;
}

/** For each actor that is not scenery, the ids that its published boxes had, in order of first use. */
export function idsOfActors(scene, camera) {
  const tracker = newTracker();
  const ids = scene.actors.map(() => new Set());
  for (const { detections, weak, atMs } of simulateFrames(scene, camera)) {
    for (const [index, track] of tracker.update(detections, weak, atMs).trackOf.entries()) {
      if (track) ids[detections[index].actor].add(track.id);
    }
  }
  return ids.filter((_, actor) => !scene.actors[actor].isScenery).map((each) => [...each]);
}

/** Whether each actor had one id, which no other had. */
export function holdsIdentities(scene, camera) {
  const ids = idsOfActors(scene, camera);
  return ids.every((each) => each.length === 1) && new Set(ids.flat()).size === ids.length;
}
