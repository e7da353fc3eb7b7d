import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { getPriority } from 'node:os';
import t from 'tap';
import { packagePath } from '../../dist/common/package.js';
import { schedulingHealth } from '../../dist/health/scheduling.js';
import { nextDetections } from '../support/cameras.js';
import { scratchFile, startDaemon } from '../support/cli.js';
import { startMosquitto } from '../support/mosquitto.js';
import { startRtspServer } from '../support/rtsp.js';
import { needsRoot } from '../support/users.js';
import { until } from '../support/wait.js';

const [NORMAL, FIFO, BATCH] = [0, 1, 3];
const needsRealTime = () =>
  spawnSync('chrt', ['--fifo', '20', 'true']).status === 0 ? {} : { skip: 'real-time priority is not allowed here' };

function threadsOf(pid) {
  return readdirSync(`/proc/${pid}/task`).map((id) => {
    const [, name, rest] = /\((.*)\) (.*)/.exec(readFileSync(`/proc/${pid}/task/${id}/stat`, 'utf8'));
    const fields = rest.split(' ').map(Number);
    return { name, isMain: Number(id) === pid, nice: fields[16], priority: fields[37], policy: fields[38] };
  });
}

/** The threads that Node.js starts by itself, with its pool for files. */
function countNodeHelpers() {
  const script = "fs.readdir('/proc/self/task', (_, threads) => process.stdout.write(String(threads.length - 1)))";
  return Number(execFileSync(process.execPath, ['-e', script]));
}

async function start(t, priority, { source = 'test://', env, under = [] } = {}) {
  const config = { cameras: { gate: { source } }, latency: { wake: 'off', priority } };
  const daemon = await startDaemon(t, await startMosquitto(t), config, env, under);
  await nextDetections(daemon, 'gate', 1);
  const scheduling = (wanted) =>
    until(`scheduling to match ${JSON.stringify(wanted)}`, () => {
      const now = daemon.health()?.scheduling;
      return Object.entries(wanted).every(([key, value]) => now?.[key] === value) && now;
    });
  const named = (name) => threadsOf(daemon.health().vision.pid).find((thread) => name.test(thread.name));
  return { daemon, scheduling, named };
}

t.test("the threads on a frame's way are real-time, and no others", needsRealTime(), async (t) => {
  const source = (await startRtspServer(t)).url;
  const { daemon, scheduling, named } = await start(t, 'auto', { source, env: { MALLOC_ARENA_MAX: '2' } });
  t.match(await scheduling({ priority: 'realtime', memory_locked: true }), { wanted: 'auto', reason: null });
  await until('the threads to be ranked', () => named(/^rtpjitter/).priority === 11);
  t.match(named(/^queue/), { policy: FIFO, priority: 11 });
  t.match(named(/^frame-loop/), { policy: FIFO, priority: 10 });
  t.match(named(/^blind-check/), { policy: BATCH, nice: 10 });
  const raised = () => threadsOf(daemon.child.pid).filter(({ policy }) => policy === FIFO);
  const helpers = Array(countNodeHelpers()).fill('other 1');
  await until("Node.js's own threads to be ranked", () => raised().length >= helpers.length + 2);
  const role = ({ isMain, name }) => (isMain ? 'main' : name === 'priority' ? 'governor' : 'other');
  t.strictSame(
    raised()
      .map((thread) => `${role(thread)} ${thread.priority}`)
      .sort(),
    ['governor 13', 'main 12', ...helpers],
    'the publishing thread never waits for one of normal priority',
  );
  t.ok(threadsOf(daemon.child.pid).length > raised().length, "the store's thread is not raised");
  for (const pid of [daemon.child.pid, daemon.health().vision.pid]) {
    t.match(readFileSync(`/proc/${pid}/cmdline`, 'utf8'), '--single-threaded-gc', 'nor does garbage collection');
  }

  const smaps = readFileSync(`/proc/${daemon.health().vision.pid}/smaps`, 'utf8');
  t.match(smaps, /r-xp .*steadyframe\.node\n(?:(?!VmFlags).*\n)*VmFlags:.* lo /, "the addon's code is locked");
  t.notMatch(smaps, /^VmFlags:(?=.* lo )(?=.* dc )/m, "V8's heap is not");
  // malloc's arenas start at multiples of 64 MiB. The launcher allows two.
  const arenas = smaps.match(/^[\da-f]+[048c]000000-[\da-f]+ rw-p /gm);
  t.ok(arenas.length > 10, `threads share no malloc arena: there are ${arenas.length}`);
});

for (const best of ['realtime', 'high']) {
  t.test(`${best} threads that would starve others are demoted, until that ends`, needsRealTime(), async (t) => {
    // It paints frames as fast as it can, and the stream takes ten a second.
    const painter = 'videotestsrc pattern=snow ! fakesink';
    const { daemon, scheduling, named } = await start(t, best, {
      source: `gst://${painter} async=false videotestsrc is-live=true ! video/x-raw,width=64,height=64,framerate=10/1`,
      under: ['setsid'],
    });
    const sessionHas = (nice) => {
      const file = `/proc/${daemon.child.pid}/autogroup`;
      return !existsSync(file) || readFileSync(file, 'utf8').endsWith(` nice ${nice}\n`);
    };
    await until('a demotion', () => daemon.health()?.scheduling.demotions > 0);
    t.match(await scheduling({ priority: 'normal' }), { reason: /would starve other programs/ });
    const isNormal = ({ policy, nice }) => policy === NORMAL && nice === getPriority();
    await until('the threads to follow', () => isNormal(named(/^frame-loop/)) && sessionHas(0));
    await nextDetections(daemon, 'gate');
    await daemon.broker.publish('steadyframe/rig/commands/pause', '{}');
    await scheduling({ priority: best, reason: null });
    await until('the session to follow', () => sessionHas(best === 'high' ? -10 : 0));
  });
}

t.test('high and normal', needsRealTime(), async (t) => {
  const high = await start(t, 'high');
  await high.scheduling({ priority: 'high', reason: null });
  t.match(high.named(/^frame-loop/), { policy: NORMAL, nice: -10 });
  const normal = await start(t, 'normal');
  await normal.scheduling({ priority: 'normal', reason: null, memory_locked: false });
  t.match(normal.named(/^frame-loop/), { policy: NORMAL, nice: getPriority() });
});

t.test('where priorities are refused, it runs, and says why', { ...needsRoot }, async (t) => {
  const under = ['prlimit', '--rtprio=0', '--nice=0', '--memlock=0', 'setpriv', '--bounding-set=-sys_nice,-ipc_lock'];
  const { daemon, scheduling } = await start(t, 'realtime', { under });
  t.match(await scheduling({ priority: 'normal', memory_locked: false }), { reason: /real-time priority/ });
  t.match(daemon.stderr, /warn .*frames have normal priority/);
});

t.test('without the addon, the daemon runs, and says so', async (t) => {
  const preload = `const { dlopen } = process;
    process.dlopen = (module, file) => dlopen(module, file.replace('_scheduling', '_missing'));`;
  const env = { NODE_OPTIONS: `--require=${scratchFile(t, 'preload.cjs', preload)}` };
  const daemon = await startDaemon(t, await startMosquitto(t), { cameras: { gate: { source: 'test://' } } }, env);
  await until('health', daemon.health);
  t.match(daemon.stderr, /warn .*the addon that sets priorities does not load/);
});

t.test('locking memory again gives back what has been freed since', { ...needsRoot }, async (t) => {
  const script = `const { lockMemory } = require(process.argv[1]);
    const blocks = Array.from({ length: 1600 }, () => Buffer.alloc(64_000, 1));
    lockMemory().then(async () => {
      const before = process.memoryUsage.rss();
      for (let index = 0; index < 1600; index += 20) blocks.fill(null, index, index + 19);
      gc(), gc();
      await lockMemory();
      console.log((before - process.memoryUsage.rss()) / 1e6);
    });`;
  const addon = packagePath('build/Release/steadyframe_scheduling.node');
  const freedMb = Number(execFileSync(process.execPath, ['--expose-gc', '-e', script, addon]));
  t.ok(freedMb > 80, `${freedMb} of 97 MB`);
});

t.test('health has the lower priority of the two processes, with its reason', async (t) => {
  const realtime = { priority: 'realtime', demoted: false, demotions: 1, withinLimit: true, memoryLocked: true };
  const reasonFor = (other) => schedulingHealth('auto', [realtime, { ...realtime, priority: 'high', ...other }]);
  t.match(reasonFor({}), { priority: 'high', reason: /^the kernel refuses/, demotions: 2, memory_locked: true });
  t.match(reasonFor({ withinLimit: false, memoryLocked: null }), { reason: /ulimit -r/, memory_locked: null });
});
