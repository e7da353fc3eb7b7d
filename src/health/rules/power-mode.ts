import type { FindingCandidate } from '../../common/types/findings.js';
import { hasFaultAbsentFrom } from '../baseline.js';
import { countSamples } from '../sample.js';
import { clockValues } from './clock-state.js';
import { formatMs, latencyFinding, MAJORITY, type Rule, type RuleContext, rounded } from './context.js';

const SLOWER_MODE = 1.3;

function differsFromConfig(context: RuleContext, currentMode: string): FindingCandidate | null {
  const { settings, window, reading } = context;
  const configured = settings.clocks.power_mode;
  const differs = countSamples(window, ({ reading }) => reading.clocks.powerMode === currentMode) >= MAJORITY;
  if (!differs || currentMode.toLowerCase() === configured.toLowerCase()) return null;
  const reason = reading.clocks.unmetPowerMode?.reason;
  return latencyFinding(context, 'power_mode', {
    description: `The board is in power mode ${currentMode}, and clocks.power_mode is set to ${configured}`,
    values: clockValues(reading),
    remedy: reason
      ? `As the clock service reports, ${reason}.`
      : `Run \`sudo systemctl restart steadyframe-clocks\` to switch to ${configured}, or set clocks.power_mode to ${currentMode}.`,
  });
}

/** Compares baselines, unless the current one was measured with a fault that the other did not have. */
function slowerThanOtherMode(context: RuleContext, currentMode: string): FindingCandidate | null {
  const [worst] = context.otherModeBaselines
    .filter(({ current, other }) => other.powerMode !== null && !hasFaultAbsentFrom(current, other.baseline))
    .map(({ current, other }) => ({
      mode: other.powerMode,
      currentMs: current.ms.total,
      otherMs: other.baseline.ms.total,
    }))
    .sort((a, b) => b.currentMs / b.otherMs - a.currentMs / a.otherMs);
  if (!worst || worst.currentMs < SLOWER_MODE * worst.otherMs) return null;
  const { mode, currentMs, otherMs } = worst;
  return latencyFinding(context, 'power_mode', {
    description: `In power mode ${currentMode} a frame takes ${formatMs(currentMs)} at best, and in ${mode} it took ${formatMs(otherMs)}`,
    values: { other_mode_ms: rounded(otherMs, 2), ...clockValues(context.reading) },
    remedy: `Set clocks.power_mode to ${mode}, reload, and restart steadyframe-clocks, or set it to ${currentMode} if that mode is intended.`,
  });
}

export const powerMode: Rule = (context) => {
  const currentMode = context.reading.clocks.powerMode;
  if (currentMode === null) return null;
  return context.settings.clocks.power_mode === 'keep'
    ? slowerThanOtherMode(context, currentMode)
    : differsFromConfig(context, currentMode);
};
