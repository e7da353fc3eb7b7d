// The tracker's CPU time for a frame of a simulated crowd, garbage collection included.
// Usage: node bench/tracking.js
import { median, round } from '../dist/common/statistics.js';
import { boxAround, newTracker } from '../test/analytics/tracking/simulated-detector.js';
import { randomFrom } from '../test/support/random.js';

const [WIDTH, HEIGHT] = [1920, 1080];
const FPS = 30;
const RUNS = 5;
const BOXES_IN_A_RUN = 200_000;

/** People who cover a quarter of the frame, and turn at its edges. Of their boxes 5% are missed and 10% are weak. */
function crowd(count) {
  const random = randomFrom(count);
  const width = Math.sqrt((WIDTH * HEIGHT) / 4 / count / 2.5);
  const people = Array.from({ length: count }, () => [random(), random(), random() - 0.5, random() - 0.5]);
  const bounce = (place, side) => Math.abs((Math.abs(place) % (2 * side)) - side);
  return Array.from({ length: BOXES_IN_A_RUN / count }, (_, frame) => {
    const far = (4 * width * frame) / FPS;
    const boxes = people.map(([x, y, speedX, speedY]) => {
      const centre = [bounce(x * WIDTH + speedX * far, WIDTH), bounce(y * HEIGHT + speedY * far, HEIGHT)];
      const box = boxAround(...centre, width, 2.5 * width).map((edge) => edge + 0.1 * width * (random() - 0.5));
      const luck = random();
      return { label: 'person', class: 0, score: luck < 0.15 ? luck + 0.05 : 0.6 + 0.35 * random(), box };
    });
    return [boxes.filter(({ score }) => score > 0.25), boxes.filter(({ score }) => score > 0.1 && score <= 0.25)];
  });
}

function run(frames) {
  const tracker = newTracker();
  const start = process.cpuUsage();
  let tracks = 0;
  for (const [frame, [detections, weak]] of frames.entries()) {
    tracks += tracker.update(detections, weak, (frame * 1000) / FPS).tracks.length;
  }
  const { user, system } = process.cpuUsage(start);
  return { ms: (user + system) / 1000 / frames.length, tracks: tracks / frames.length };
}

const table = {};
for (const count of [10, 100, 1000]) {
  const frames = crowd(count);
  const runs = Array.from({ length: RUNS + 1 }, () => run(frames)).slice(1);
  table[`${count} objects`] = {
    cpu_ms_a_frame: round(median(runs.map(({ ms }) => ms)), 3),
    mean_tracks: round(runs[0].tracks, 1),
  };
}
console.log(`The median of ${RUNS} runs each, after one to warm up:`);
console.table(table);
