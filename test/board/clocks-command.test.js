import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { withClocksCompared } from '../../dist/board/clocks/compare.js';
import { packagePath } from '../../dist/package.js';
import { runCli, startCli } from '../support/cli.js';
import { JETSONS, simulatedBoard } from '../support/simulated-board/board.js';
import { until } from '../support/wait.js';
import { clockCommands, needsRoot, recordingLog, startHold } from './rig.js';

const NOBODY = 65534;

// The test runner's loaders catch signals, and write where only its own user may.
const envOf = ({ env }) => ({
  NODE_OPTIONS: '',
  PATH: env.PATH,
  STEADYFRAME_PLATFORM__ROOT: env.STEADYFRAME_PLATFORM__ROOT,
});
const clocks = (t, board, ...args) => runCli(t, ['clocks', ...args], envOf(board));
const compare = (board, measure) =>
  withClocksCompared({ root: board.root, env: board.env, log: recordingLog() }, measure);

function asOrdinaryUser(board, command) {
  return spawnSync(process.execPath, [packagePath('bin/steadyframe.js'), 'clocks', command], {
    env: { ...envOf(board), STEADYFRAME_CONFIG: '/dev/null', HOME: board.folder },
    encoding: 'utf8',
    ...(process.geteuid() === 0 && { uid: NOBODY, gid: NOBODY }),
  });
}

t.test('off a Jetson there is nothing to lock', async (t) => {
  for (const profile of ['none', 'discrete']) {
    const board = simulatedBoard(t, profile);
    board.env.PATH = board.bin;
    t.match(await clocks(t, board, 'hold'), { status: 0, stdout: /nothing to lock/ }, profile);
    t.strictSame(board.tree.calls, []);
  }
});

t.test('an ordinary user may look, but not lock', async (t) => {
  const board = simulatedBoard(t);
  const shown = asOrdinaryUser(board, 'show');
  if (/Cannot find module|EACCES/.test(`${shown.error}${shown.stderr}`))
    return t.pass('as another user', { skip: 'only root can reach this checkout' });
  t.match(shown.stdout, /Power mode +25W \(of 15W, 25W, MAXN_SUPER, 7W\)\nClocks +not locked \(CPU, GPU, EMC\)/);
  t.match(asOrdinaryUser(board, 'lock'), { status: 1, stderr: /needs root; run `sudo steadyframe clocks lock`/ });
  t.strictSame(board.tree.calls, []);
});

t.test('hold locks, shows, and restores on SIGTERM', needsRoot, async (t) => {
  const board = simulatedBoard(t);
  const before = board.state();
  const hold = startCli(t, ['clocks', 'hold'], envOf(board));
  await until('the lock', () => hold.stderr.includes('locked CPU'));
  t.match(
    (await clocks(t, board, 'show')).stdout,
    /locked; `clocks hold` is running\n.*\nGPU +918 MHz, range 918 to 918, 918 when locked/,
  );
  hold.child.kill('SIGTERM');
  t.equal((await hold.ended).status, 0);
  t.strictSame(board.state(), before);
});

const KILLS = [
  ...JETSONS.map((profile) => [profile, 'before-lock']),
  ['orin-jp6', 'mid-store'],
  ['orin-jp6', 'mid-lock'],
];
for (const [profile, moment] of KILLS) {
  t.test(`${profile}: a kill at ${moment} loses nothing`, needsRoot, async (t) => {
    const board = simulatedBoard(t, profile);
    const before = board.state();
    board.set({ killCallerAt: moment });
    t.equal((await clocks(t, board, 'lock')).status, null);
    board.set({ killCallerAt: undefined });
    await clockCommands(board).lock();
    t.ok(board.isLocked());
    await clockCommands(board).restore();
    t.strictSame(board.state(), before);
  });
}

t.test("hooks in another user's file are refused before anything runs", needsRoot, async (t) => {
  const board = simulatedBoard(t);
  const file = join(board.folder, 'config.yaml');
  writeFileSync(file, 'clocks: { hooks: { before_lock: [nvpmodel, -q] } }', { mode: 0o644 });
  chownSync(file, NOBODY, NOBODY);
  t.match(await clocks(t, board, 'lock', '--config', file), { status: 78, stderr: /users other than root can write/ });
  t.strictSame(board.tree.calls, []);
  chownSync(file, 0, 0);
  t.equal((await clocks(t, board, 'lock', '--config', file)).status, 0);
  t.strictSame(board.callsOf('nvpmodel'), ['-q']);
});

t.test('a comparison measures unlocked, then locked, and leaves what it found', needsRoot, async (t) => {
  const board = simulatedBoard(t);
  const unlocked = board.state();
  const measure = async (phase) => [phase, board.isLocked()];
  const expected = { unlocked: ['unlocked', false], locked: ['locked', true] };
  t.strictSame(await compare(board, measure), expected);
  t.strictSame(board.state(), unlocked);

  await clockCommands(board, { max_fan: true }).lock();
  const locked = board.state();
  t.strictSame(await compare(board, measure), expected);
  t.strictSame(board.state(), locked);
  await t.rejects(
    compare(board, () => Promise.reject(new Error('no model'))),
    /no model/,
  );
  t.strictSame(board.state(), locked, 'after a failure too');
  await clockCommands(board).restore();
  t.strictSame(board.state(), unlocked);
});

t.test('a comparison restores on Ctrl-C', needsRoot, async (t) => {
  const board = simulatedBoard(t);
  const before = board.state();
  const script = `
    const { withClocksCompared } = await import(process.argv[1]);
    await withClocksCompared({ root: process.argv[2], log: { info() {} } }, async (phase) => {
      if (phase === 'locked') await new Promise(() => setInterval(() => console.log(phase), 20));
    });`;
  const args = ['--input-type=module', '-e', script, packagePath('dist/board/clocks/compare.js'), board.root];
  const child = spawn(process.execPath, args, { env: envOf(board) });
  t.teardown(() => child.kill('SIGKILL'));
  await once(child.stdout, 'data');
  t.ok(board.isLocked());
  child.kill('SIGINT');
  t.strictSame(await once(child, 'exit'), [null, 'SIGINT']);
  t.strictSame(board.state(), before);
});

t.test('a comparison refuses beside the service, hold, or a foreign lock', needsRoot, async (t) => {
  const board = simulatedBoard(t);
  const refused = () => compare(board, () => t.fail('it measured'));
  board.set({ activeUnits: ['steadyframe.service'] });
  await t.rejects(refused(), /steadyframe.service is running.*sudo systemctl stop steadyframe/);
  board.set({ activeUnits: undefined });
  const hold = startHold(t, board);
  await hold.log.saw(/locked CPU/);
  await t.rejects(refused(), /clocks hold` is running/);
  await hold.stop();
  board.lock();
  await t.rejects(refused(), /something else locked the clocks/);
});

t.test('a comparison needs a Jetson', async (t) => {
  await t.rejects(
    compare(simulatedBoard(t, 'discrete'), () => t.fail('it measured')),
    /needs a Jetson/,
  );
});
