// 10,000 events through 20 broker outages and 50 kill -9: node bench/events-loss.js [SEED] [3.1.1|5]
import { lossTrial } from '../test/outputs/mqtt/trials.js';
import { runScript } from './script.js';

const [seed = '1', protocol = '3.1.1'] = process.argv.slice(2);

await runScript(async (t) => {
  const plan = { events: 10_000, outages: 20, kills: 50, seed: Number(seed), protocol };
  const verdict = await lossTrial(t, plan);
  console.log(JSON.stringify({ ...plan, ...verdict }, null, 2));
  if (verdict.dropped > 0 || Object.values(verdict.faults).some((count) => count > 0)) process.exitCode = 1;
});
