import { problemOf } from '../../common/errors.js';
import { loadAddon } from '../../vision/addon.js';
import { withLocalDetector } from '../local-detector.js';
import { type BenchFlags, measure, type PhaseOutcome } from './session.js';

// The entry point of the process that measures one half of `bench --compare-clocks`.

function tell(outcome: PhaseOutcome): void {
  process.send?.(outcome);
}

process.once('message', async (flags: BenchFlags) => {
  try {
    loadAddon().dieWithParent();
    await withLocalDetector(flags, { anyNetwork: true }, async (local) =>
      tell({ report: await measure(local, flags) }),
    );
  } catch (error) {
    tell({ error: problemOf(error) });
  }
});
