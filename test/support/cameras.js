import { until } from './wait.js';

// For a daemon from `startDaemon`.

export function cameraStates(daemon, camera) {
  return daemon.texts(`cameras/${camera}/status`);
}

export function untilState(daemon, camera, state) {
  return until(`camera ${camera} to be ${state}`, () => cameraStates(daemon, camera).at(-1) === state);
}

/** Waits for this many detections messages from now on, and gives them. */
export async function nextDetections(daemon, camera, count = 3) {
  const start = daemon.detections(camera).length;
  await until(`detections of camera ${camera}`, () => daemon.detections(camera).length >= start + count);
  return daemon.detections(camera).slice(start, start + count);
}

/** Waits until health gives a reason for this camera's loss, and gives the reason. */
export function cameraError(daemon, camera) {
  return until(`an error of camera ${camera}`, () => daemon.health()?.cameras[camera]?.error);
}

/** Waits for the camera's log lines that match. */
export function logLines(daemon, camera, pattern) {
  return until(`camera ${camera} to log ${pattern}`, () => {
    const lines = daemon.stderr.split('\n').filter((line) => line.includes(`camera ${camera} `) && pattern.test(line));
    return lines.length > 0 && lines;
  });
}
