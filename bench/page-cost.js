// What watching costs: frame-to-boxes p50 with no viewer, with the pictures fetched, and with the page open in Chromium.
// It needs a quiet machine with a core to spare. Every viewer is pinned to the last core; the daemon is not pinned.
import { execFileSync } from 'node:child_process';
import { availableParallelism } from 'node:os';
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { program } from 'commander';
import { median, quantile } from '../dist/common/statistics.js';
import { residentMb } from '../test/daemon/soak.js';
import { openPage, startBrowser } from '../test/outputs/http/browser.js';
import { startServing } from '../test/outputs/http/rig.js';
import { runScript } from './script.js';

const flags = program
  .argument('[model]', 'a model file (default: test-scene)')
  .option('--source <source>', 'the camera; test:// is 1280x720', 'test://')
  .option('--fps <rate>', 'inferred frames a second', Number, 10)
  .option('--seconds <seconds>', 'the length of each turn', Number, 1.2)
  .option('--rounds <count>', 'turns of each viewer', Number, 50)
  .parse()
  .opts();

const TARGET_PCT = 5;
const SETTLE_MS = 700;
const SNAPSHOT = 'cameras/gate/snapshot.jpg?annotated=true';

/** Fetches at this rate until the function that it gives is called. */
function keepFetching(url, perSecond) {
  let isWanted = true;
  const done = (async () => {
    while (isWanted) await Promise.all([fetch(url).then((answer) => answer.arrayBuffer()), sleep(1000 / perSecond)]);
  })();
  return () => {
    isWanted = false;
    return done;
  };
}

/** Each starts to watch, and gives the ways to stop. Both viewers also take a whole annotated snapshot a second. */
function viewersOf(url, browser) {
  return {
    'no viewer': async () => [],
    'pictures only': async () => [
      keepFetching(`${url}page/frame/gate?max_width=960`, 10),
      keepFetching(url + SNAPSHOT, 1),
    ],
    'page in Chromium': async () => {
      const { page } = await openPage(browser, url);
      await page.waitForResponse(/page\/frame/);
      return [() => page.close(), keepFetching(url + SNAPSHOT, 1)];
    },
  };
}

async function turn(rig, watch) {
  const stops = await watch();
  await sleep(SETTLE_MS);
  const [seen, before] = [rig.detections('gate').length, await rig.health()];
  await sleep(flags.seconds * 1000);
  const frames = rig.detections('gate').slice(seen);
  const jpegs = (await rig.health()).snapshots.encoded - before.snapshots.encoded;
  await Promise.all(stops.map((stop) => stop()));
  return { totalsMs: frames.map(({ latency_ms }) => latency_ms.total), jpegs };
}

function report(turns) {
  const allMs = (name) => turns[name].flatMap(({ totalsMs }) => totalsMs);
  const changePct = (ms, againstMs) => 100 * (median(ms) / median(againstMs) - 1);
  console.log('| Viewer | Frames | JPEGs a second | p50 (ms) | p95 (ms) | p50 moves by | Middle half of the rounds |');
  console.log('|---|---|---|---|---|---|---|');
  for (const [name, own] of Object.entries(turns)) {
    const rounds = own.map(({ totalsMs }, round) => changePct(totalsMs, turns['no viewer'][round].totalsMs));
    // A shared host's speed drifts by far more than the target, so each turn is held against its own round.
    const movedPct = median(rounds);
    const cells = [
      name,
      allMs(name).length,
      (own.reduce((sum, { jpegs }) => sum + jpegs, 0) / own.length / flags.seconds).toFixed(1),
      ...[0.5, 0.95].map((share) => quantile(allMs(name), share).toFixed(2)),
      `${movedPct.toFixed(1)}%`,
      [0.25, 0.75].map((share) => `${quantile(rounds, share).toFixed(1)}%`).join(' to '),
    ];
    console.log(`| ${cells.join(' | ')} |`);
    if (!(movedPct <= TARGET_PCT)) process.exitCode = 1;
  }
}

await runScript(async (t) => {
  const { source, fps } = flags;
  const zones = { yard: { points: JSON.parse('[[0, 0.5], [1, 0.5], [1, 1], [0, 1]]') } };
  const pace = source === 'test://' ? { width: 1280, height: 720, fps } : { max_fps: fps, loop: true };
  const rig = await startServing(t, {
    model: { path: program.args[0] ? resolve(program.args[0]) : 'test-scene', threads: 1 },
    cameras: { gate: { source: /^\w+:/.test(source) ? source : resolve(source), ...pace, zones } },
  });
  await rig.nextFrame('gate', ({ frame }) => frame > 3 * fps);
  const unwatchedMb = residentMb(rig.daemon.child.pid);
  // Chromium inherits it.
  execFileSync('taskset', ['-a', '-c', '-p', availableParallelism() - 1, process.pid].map(String));
  const viewers = Object.entries(viewersOf(rig.url, await startBrowser(t)));
  const turns = Object.fromEntries(viewers.map(([name]) => [name, []]));
  for (let round = 0; round < flags.rounds; round++) {
    for (const [name, watch] of round % 2 ? viewers.toReversed() : viewers) turns[name].push(await turn(rig, watch));
  }
  report(turns);
  await rig.call('/metrics');
  const watchedMb = residentMb(rig.daemon.child.pid);
  console.log(
    `\nThe daemon held ${unwatchedMb.toFixed(0)} MB before any viewer, and ${watchedMb.toFixed(0)} MB after them and a scrape.`,
  );
});
