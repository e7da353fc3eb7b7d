import { busyMsOf, framesOf, sum, typical } from '../sample.js';
import { inMs, leniencyFor, MAJORITY, type Rule, rounded, suspect } from './context.js';

const DROPPED_SHARE = 0.1;
/** Below this the detector has time to spare, and drops mean that frames come in bursts. */
const DEMAND = 0.9;
const ADVISED_DEMAND = 0.7;

export const overload: Rule = (evidence, others) => {
  const { recent, working } = evidence;
  const leniency = leniencyFor(evidence, 'overload');
  const frameMs = typical(working, (second) => busyMsOf(second) / framesOf(second));
  const dropped = sum(recent.map((second) => sum(second.dropped.values())));
  const offered = dropped + sum(recent.map(framesOf));
  if (frameMs === null || recent.length < MAJORITY || dropped === 0) return null;
  const offeredFps = (1000 * offered) / sum(recent.map(({ spanMs }) => spanMs));
  if (dropped < leniency * DROPPED_SHARE * offered || (offeredFps * frameMs) / 1000 < leniency * DEMAND) return null;

  const cameras = new Set(recent.flatMap((second) => [...second.tallies.keys(), ...second.dropped.keys()])).size;
  const advisedFps = Number(((ADVISED_DEMAND * 1000) / frameMs / cameras).toPrecision(2));
  const droppedPct = Math.round((100 * dropped) / offered);
  const advice = `max_fps to ${advisedFps}${cameras > 1 ? ' on each camera' : ''}, or use a smaller model or model.input_size.`;
  return suspect(evidence, 'overload', {
    facts: `${rounded(offeredFps, 1)} frames a second are offered and each takes ${inMs(frameMs)}, so ${droppedPct}% are dropped`,
    values: { offered_fps: rounded(offeredFps, 1), capacity_fps: rounded(1000 / frameMs, 1), dropped_pct: droppedPct },
    remedy:
      others.length > 0 ? `Mend ${others.join(' and ')} first; if that is not enough, set ${advice}` : `Set ${advice}`,
  });
};
