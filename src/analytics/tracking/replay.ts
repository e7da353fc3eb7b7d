import type { Detection } from '../../common/types/detections.js';
import { MIN_WEAK_SCORE } from '../../common/types/detections.js';
import { byFrame, type MotRow } from './mot-file.js';
import { Tracker } from './tracker.js';

/**
 * Gives a detection file's frames to the tracker one by one, as the daemon would, and yields each frame's rows: the
 * confirmed tracks that were seen in it, with their smoothed boxes.
 * Nothing is revised or filled in afterwards.
 */
export function* replay(rows: MotRow[], fps: number, minScore: number): Generator<MotRow[]> {
  let lastId = 0;
  const tracker = new Tracker(() => ++lastId);
  const timeOf = (frame: number): number => (frame * 1000) / fps;
  let next = 1;
  for (const [frame, found] of byFrame(rows)) {
    // A frame with no rows is one in which nothing was found. Once nothing is followed, only the last two matter.
    for (; next < frame; next = Math.max(next + 1, tracker.isIdle ? frame - 2 : 0)) {
      tracker.update([], [], timeOf(next));
    }
    next = frame + 1;
    const boxes = found.map(({ box, score }): Detection => ({ label: 'object', class: 0, score, box }));
    const published = boxes.filter(({ score }) => score > minScore);
    const weak = boxes.filter(({ score }) => score <= minScore && score > MIN_WEAK_SCORE);
    yield tracker
      .update(published, weak, timeOf(frame))
      .tracks.filter(({ seenAtMs }) => seenAtMs === timeOf(frame))
      .map(({ id, smoothBox, score }) => ({ frame, id, box: smoothBox, score }))
      .sort((a, b) => a.id - b.id);
  }
}
