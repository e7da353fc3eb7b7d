import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { makeCheckout, PINNED_VERSION } from './checkout.js';

const GCC_9 = '[[ $* != *-std=c++20* ]]';
const archivePath = (architecture) => `/v${PINNED_VERSION}/node-v${PINNED_VERSION}-linux-${architecture}.tar.gz`;

t.test("the system's Node.js is used when it is suitable, and one is downloaded when not", async (t) => {
  const cases = [
    [{ node: '20.17.0' }, false],
    [{ node: '22.9.0' }, false],
    [{ node: '24.1.0' }, false],
    [{ node: '24.1.0', compiler: 'true' }, false],
    [{ node: '22.9.0', compiler: GCC_9 }, false],
    [{ node: '24.1.0', compiler: GCC_9 }, true],
    [{ node: null }, true],
    [{ node: '10.19.0' }, true],
    [{ node: '20.9.0' }, true],
    [{ node: '21.7.3' }, true],
    [{ node: '22.9.0', without: ['npm'] }, true],
  ];
  for (const [machine, downloads] of cases) {
    const { install, serveNode, addProgram } = await makeCheckout(t, machine);
    if (machine.compiler) addProgram('c++', machine.compiler);
    serveNode({ pinFor: 'X64' });
    const expected = `node ${downloads ? PINNED_VERSION : machine.node} in`;
    t.match(await install(['demo']), { status: 0, stdout: expected }, JSON.stringify(machine));
  }
});

t.test('it is downloaded once, with curl installed for it, and the launcher uses it', async (t) => {
  const { install, serveNode, mirror, run, root } = await makeCheckout(t, { node: '12.22.9', absent: ['curl'] });
  serveNode({ pinFor: 'ARM64' });
  const onArm = { PROCESSOR: 'aarch64' };
  t.match(await install(['build'], onArm), { status: 0, stderr: 'installing system packages: curl\n' });
  t.equal((await install(['build'], onArm)).status, 0);
  t.strictSame(mirror.requests, [archivePath('arm64')]);
  t.strictSame(readdirSync(join(root, '.tools')), ['node']);
  t.match((await run(join(root, 'steadyframe'), ['run'])).stdout, `node ${PINNED_VERSION} in`);

  writeFileSync(join(root, '.tools/node/bin/node'), '');
  t.match((await install(['demo'], onArm)).stdout, `node ${PINNED_VERSION} in`, 'a damaged copy is replaced');
});

t.test('a wrong checksum is refused, and nothing is kept or run', async (t) => {
  const { install, serveNode, mirror, root } = await makeCheckout(t, { node: null });
  serveNode({ script: 'echo "downloaded node" >>"$MACHINE/calls"' });
  const { status, stderr, calls } = await install(['build']);
  t.equal(status, 1);
  t.match(stderr, /has the SHA-256 checksum [0-9a-f]{64}, not [0-9a-f]{64}/);
  t.strictSame(mirror.requests, [archivePath('x64')]);
  t.strictSame(calls, []);
  t.strictSame(readdirSync(join(root, '.tools')), []);
});

t.test("a failed download names the alternatives, and not the mirror's password", async (t) => {
  const { install, mirror, has } = await makeCheckout(t, { node: null });
  const { status, stderr } = await install(['build'], { NODEJS_ORG_MIRROR: `http://me:hunter2@${mirror.host}` });
  t.equal(status, 1);
  t.match(stderr, `cannot download http://${mirror.host}${archivePath('x64')}; check the network`);
  t.notMatch(stderr, 'hunter2');
  t.notOk(has('.tools/node'));
});

t.test('machines that cannot run it are told so', async (t) => {
  const { install, serveNode, has } = await makeCheckout(t, { node: null });
  serveNode({ pinFor: 'X64', script: 'exit 1' });
  t.match(await install(['build']), { status: 1, stderr: 'needs glibc 2.28' });
  t.match(await install(['build'], { PROCESSOR: 'armv7l' }), { status: 1, stderr: 'this machine is armv7l' });
  t.notOk(has('.tools/node'));
});
