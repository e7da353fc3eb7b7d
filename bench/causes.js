// Injects each cause into the real daemon, behind Mosquitto, and prints what it named: node bench/causes.js [CAUSE...]
// It needs a quiet machine, on which any other finding is a false alarm.
import { setTimeout as sleep } from 'node:timers/promises';
import { findingEvents, INJECTIONS, startSettled, stopDaemon } from '../test/health/injections.js';
import { until } from '../test/support/wait.js';
import { runScript } from './script.js';

const TARGET_S = 10;
const GIVE_UP_MS = 40_000;
const HEALTHY_MS = 3000;
/** Time for a wrong second finding to show itself. */
const LINGER_MS = 4000;

async function secondsUntil(action, probe) {
  const startMs = performance.now();
  action();
  return until('an event', probe, GIVE_UP_MS).then(
    () => (performance.now() - startMs) / 1000,
    () => null,
  );
}

async function trial(t, { cause, how, prepare }) {
  const rig = await prepare(t);
  const { broker, daemon } = await startSettled(t, rig);
  await sleep(HEALTHY_MS);
  const seen = (type) => () => findingEvents(daemon, type, cause).length > 0;
  const wasEarly = seen('finding_raised')();
  const raisedS = await secondsUntil(() => rig.inject(broker, daemon), seen('finding_raised'));
  await sleep(LINGER_MS);
  const lapsed = seen('finding_cleared')();
  const clearedS = await secondsUntil(rig.clear, seen('finding_cleared'));
  await stopDaemon(daemon);

  const findings = findingEvents(daemon, 'finding_raised').map(({ finding }) => finding);
  for (const finding of findings) console.error(`  ${finding.cause}: ${finding.evidence}`);
  const named = [...new Set(findings.map((finding) => finding.cause))];
  const faults = [
    named.filter((one) => !rig.alongside?.includes(one)).join() !== cause && 'wrong causes',
    wasEarly && 'raised before the injection',
    lapsed && 'cleared while it lasted',
    (raisedS === null || raisedS > TARGET_S) && `not named within ${TARGET_S} s`,
    clearedS === null && 'not cleared',
  ].filter(Boolean);
  if (faults.length > 0) process.exitCode = 1;
  const cells = [cause, how, named.join(', '), raisedS?.toFixed(1), clearedS?.toFixed(1), faults.join('; ') || 'ok'];
  console.log(`| ${cells.map((cell) => cell || 'none').join(' | ')} |`);
}

const asked = process.argv.slice(2);
const causes = INJECTIONS.map(({ cause }) => cause);
if (asked.some((cause) => !causes.includes(cause))) {
  console.error(`usage: node bench/causes.js [CAUSE...], out of ${causes.join(', ')}`);
  process.exit(2);
}
console.log('| Injected | How | Named | Raised after (s) | Cleared after (s) | Verdict |\n|---|---|---|---|---|---|');
for (const injection of INJECTIONS) {
  if (asked.length === 0 || asked.includes(injection.cause)) await runScript((t) => trial(t, injection));
}
