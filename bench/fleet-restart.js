// 100 simulated devices on one Mosquitto, which is killed and started again: node bench/fleet-restart.js
import { fleetTrial } from '../test/outputs/mqtt/trials.js';
import { runScript } from './script.js';

const DEVICES = 100;

for (const outageS of [1, 30]) {
  await runScript(async (t) => {
    const { backAfterMs, ...census } = await fleetTrial(t, { count: DEVICES, outageMs: outageS * 1000 });
    const seconds = (ms) => (ms / 1000).toFixed(1);
    const inSecondFrom = (fromMs) => backAfterMs.filter((ms) => ms >= fromMs && ms < fromMs + 1000).length;
    console.log(
      `away for ${outageS} s: ${JSON.stringify(census)}; half were back after ${seconds(backAfterMs[DEVICES / 2])} s ` +
        `and all after ${seconds(backAfterMs.at(-1))} s, at most ${Math.max(...backAfterMs.map(inSecondFrom))} in a second`,
    );
    if (Object.values(census).some((count) => count !== DEVICES)) process.exitCode = 1;
  });
}
