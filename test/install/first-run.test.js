import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import t from 'tap';
import { parse } from 'yaml';
import { freePort } from '../support/ports.js';
import { makeBundle, writeIn } from './machine.js';

const SCRIPT = execFileSync('bash', ['-c', 'type -P script'], { encoding: 'utf8' }).trim();
const BROKER_CONFIG = 'etc/mosquitto/conf.d/steadyframe.conf';
const USB = '/dev/v4l/by-id/usb-Acme_Cam-video-index0';

async function bundleWithCameras(t) {
  const bundle = await makeBundle(t);
  const { root, system } = bundle;
  // The default config names port 1883, which is not this test's to probe.
  appendFileSync(join(root, 'scripts/install/broker.sh'), 'is_listening() { true; }\n');
  appendFileSync(join(root, 'release.txt'), 'model=yolox-tiny\n');
  const devices = [
    ['vi-output, imx219 9-0010', 0],
    ['Acme Cam', 0],
    ['Acme Cam', 1],
  ];
  for (const [number, [name, index]] of devices.entries())
    writeIn(join(system, `sys/class/video4linux/video${number}`), { name, index: `${index}` });
  mkdirSync(join(system, 'dev/v4l/by-id'), { recursive: true });
  symlinkSync('../../video1', join(system, USB));
  return { ...bundle, settings: () => parse(bundle.read('etc/steadyframe/config.yaml')) };
}

t.test('without a terminal it names the cameras, asks nothing, and starts the test scene', async (t) => {
  const { install, settings, read } = await bundleWithCameras(t);
  const { status, stderr } = await install();
  t.equal(status, 0);
  t.match(stderr, `  1) csi://0 (vi-output, imx219 9-0010)\n  2) ${USB} (Acme Cam)\ninstall.sh: starting with a test`);
  t.match(settings(), { model: { path: 'test-scene' }, cameras: { test: { source: 'test://' } } });
  t.match(read('etc/steadyframe/config.yaml'), '# Lower finds more objects');
  const valuesIn = (section) =>
    typeof section === 'object' ? Object.values(section ?? {}).flatMap(valuesIn) : section;
  t.strictSame(valuesIn(settings()), ['test-scene', 'test://'], 'no default is pinned');
});

t.test('at a terminal it asks until the answer is a camera', async (t) => {
  const { run, machine, addProgram, settings } = await bundleWithCameras(t);
  addProgram(
    'typing',
    `printf '9\\nx\\n2\\n' | ${SCRIPT} --quiet --return --command "'my checkout/install.sh'" /dev/null`,
  );
  const { status, stdout } = await run('typing', [], { TMPDIR: machine });
  t.equal(status, 0);
  t.equal(stdout.match(/Which one/g).length, 3);
  t.match(settings(), { model: { path: 'yolox-tiny' }, cameras: { camera: { source: USB } } });
});

t.test(
  'Mosquitto is provided on loopback only where a local broker is expected and nobody has set one up',
  async (t) => {
    async function installFor(port, { files = {}, env } = {}) {
      const bundle = await makeBundle(t, { absent: ['mosquitto'] });
      writeIn(bundle.system, files);
      const config = { cameras: { gate: { source: 'test://' } }, mqtt: { url: `mqtt://127.0.0.1:${port}` } };
      writeFileSync(join(bundle.machine, 'local.json'), JSON.stringify(config));
      const outcome = await bundle.install(['--config', 'local.json'], env);
      return {
        ...bundle,
        ...outcome,
        brokerCalls: outcome.calls.filter((call) => /^(apt-get|systemctl) .*mosquitto/.test(call)),
      };
    }
    const port = await freePort();
    const provided = await installFor(port);
    t.match(provided.read(BROKER_CONFIG), `\nlistener ${port} 127.0.0.1\n`);
    t.match(provided.brokerCalls[0], /^apt-get .* install .* mosquitto$/);
    t.match(provided.brokerCalls.slice(-2), [/enable mosquitto/, /restart mosquitto/]);

    const offline = await installFor(port, { env: { APT_FAILS: 'install' } });
    t.match(offline, { status: 0, stderr: 'warning: there is no broker' });
    const theirs = await installFor(port, { files: { 'etc/mosquitto/conf.d/site.conf': 'listener 8883\n' } });
    t.match(theirs, { status: 0, stderr: 'was left alone', brokerCalls: { length: 0 } });

    const server = createServer((client) => client.destroy());
    await once(server.listen(0, '127.0.0.1'), 'listening');
    t.teardown(() => server.close());
    const listening = await installFor(server.address().port);
    t.strictSame([listening.status, listening.brokerCalls, listening.installed(BROKER_CONFIG)], [0, [], false]);
  },
);
