import { sum } from '../../common/statistics.js';
import { busyMsOf, framesOf, medianOver } from '../sample.js';
import { formatMs, hysteresisFor, latencyFinding, MAJORITY, type Rule, rounded } from './context.js';

const MIN_DROPPED_FRACTION = 0.1;
/** Below this, the detector has spare time, and drops mean that frames arrive in bursts. */
const MIN_UTILISATION = 0.9;
const ADVISED_UTILISATION = 0.7;

export const overload: Rule = (context, earlierCauses) => {
  const { window, frameWindow } = context;
  const hysteresis = hysteresisFor(context, 'overload');
  const frameMs = medianOver(frameWindow, (sample) => busyMsOf(sample) / framesOf(sample));
  const dropped = sum(window.map((sample) => sum(sample.dropped.values())));
  const received = dropped + sum(window.map(framesOf));
  if (frameMs === null || window.length < MAJORITY || dropped === 0) return null;
  const receivedFps = (1000 * received) / sum(window.map(({ spanMs }) => spanMs));
  if (
    dropped < hysteresis * MIN_DROPPED_FRACTION * received ||
    (receivedFps * frameMs) / 1000 < hysteresis * MIN_UTILISATION
  )
    return null;

  const cameras = new Set(window.flatMap((sample) => [...sample.frameStats.keys(), ...sample.dropped.keys()])).size;
  const advisedFps = Number(((ADVISED_UTILISATION * 1000) / frameMs / cameras).toPrecision(2));
  const droppedPct = Math.round((100 * dropped) / received);
  const advice = `max_fps to ${advisedFps}${cameras > 1 ? ' on each camera' : ''}, or use a smaller model or model.input_size.`;
  return latencyFinding(context, 'overload', {
    description: `${rounded(receivedFps, 1)} frames a second arrive and each takes ${formatMs(frameMs)}, so ${droppedPct}% are dropped`,
    values: { offered_fps: rounded(receivedFps, 1), capacity_fps: rounded(1000 / frameMs, 1), dropped_pct: droppedPct },
    remedy:
      earlierCauses.length > 0
        ? `Fix ${earlierCauses.join(' and ')} first; if that is not enough, set ${advice}`
        : `Set ${advice}`,
  });
};
