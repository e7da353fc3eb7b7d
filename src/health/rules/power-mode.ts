import type { FindingCandidate } from '../../common/types/findings.js';
import { count } from '../sample.js';
import { clockValues } from './clock-state.js';
import { type Evidence, inMs, MAJORITY, type Rule, rounded, suspect } from './context.js';

const SLOWER_MODE = 1.3;

function notTheOneAskedFor(evidence: Evidence, present: string): FindingCandidate | null {
  const { settings, recent, reading } = evidence;
  const wanted = settings.clocks.power_mode;
  const differs = count(recent, ({ reading }) => reading.clocks.powerMode === present) >= MAJORITY;
  if (!differs || present.toLowerCase() === wanted.toLowerCase()) return null;
  const reason = reading.clocks.unmetPowerMode?.reason;
  return suspect(evidence, 'power_mode', {
    facts: `The board is in power mode ${present}, and clocks.power_mode asks for ${wanted}`,
    values: clockValues(reading),
    remedy: reason
      ? `As the clock service reports, ${reason}.`
      : `Run \`sudo systemctl restart steadyframe-clocks\` to switch to ${wanted}, or set clocks.power_mode to ${present}.`,
  });
}

/** Best against best, and only where the present mode's figure had no handicap that the other's lacked. */
function slowerThanAnother(evidence: Evidence, present: string): FindingCandidate | null {
  const [worst] = evidence.acrossModes
    .filter(
      ({ here, elsewhere }) =>
        elsewhere.powerMode !== null && here.handicaps.every((cause) => elsewhere.baseline.handicaps.includes(cause)),
    )
    .map(({ here, elsewhere }) => ({
      mode: elsewhere.powerMode,
      hereMs: here.ms.total,
      thereMs: elsewhere.baseline.ms.total,
    }))
    .sort((a, b) => b.hereMs / b.thereMs - a.hereMs / a.thereMs);
  if (!worst || worst.hereMs < SLOWER_MODE * worst.thereMs) return null;
  const { mode, hereMs, thereMs } = worst;
  return suspect(evidence, 'power_mode', {
    facts: `In power mode ${present} a frame takes ${inMs(hereMs)} at best, and in ${mode} it took ${inMs(thereMs)}`,
    values: { other_mode_ms: rounded(thereMs, 2), ...clockValues(evidence.reading) },
    remedy: `Set clocks.power_mode to ${mode}, reload, and restart steadyframe-clocks, or set it to ${present} if that mode is meant.`,
  });
}

export const powerMode: Rule = (evidence) => {
  const present = evidence.reading.clocks.powerMode;
  if (present === null) return null;
  return evidence.settings.clocks.power_mode === 'keep'
    ? slowerThanAnother(evidence, present)
    : notTheOneAskedFor(evidence, present);
};
