import { type Detection, MIN_WEAK_SCORE } from '../../common/types/detections.js';
import { byFrame, type MotRow } from './mot-file.js';
import { Tracker } from './tracker.js';

/**
 * Runs the tracker online over a detection file, as the daemon would. For each frame, yields the confirmed tracks that
 * were matched in it, with their smoothed boxes. Nothing is revised or interpolated afterwards.
 */
export function* replay(rows: MotRow[], fps: number, minScore: number): Generator<MotRow[]> {
  let lastId = 0;
  const tracker = new Tracker(() => ++lastId);
  const timeOf = (frame: number): number => (frame * 1000) / fps;
  let next = 1;
  for (const [frame, frameRows] of byFrame(rows)) {
    // A frame without rows has no detections. Once there are no tracks, only the last two such frames matter.
    for (; next < frame; next = Math.max(next + 1, tracker.isIdle ? frame - 2 : 0)) {
      tracker.update([], [], timeOf(next));
    }
    next = frame + 1;
    const boxes = frameRows.map(({ box, score }): Detection => ({ label: 'object', class: 0, score, box }));
    const published = boxes.filter(({ score }) => score > minScore);
    const weak = boxes.filter(({ score }) => score <= minScore && score > MIN_WEAK_SCORE);
    yield tracker
      .update(published, weak, timeOf(frame))
      .tracks.filter(({ seenAtMs }) => seenAtMs === timeOf(frame))
      .map(({ id, smoothBox, score }) => ({ frame, id, box: smoothBox, score }))
      .sort((a, b) => a.id - b.id);
  }
}
