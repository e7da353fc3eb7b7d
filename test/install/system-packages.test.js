import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { makeCheckout } from './checkout.js';

const starting = (calls, program) => calls.filter((call) => call.startsWith(program));

t.test('only missing packages are installed, once, and only those that the command needs', async (t) => {
  const { install } = await makeCheckout(t, { absent: ['cmake', 'gstreamer1.0-libav', 'shellcheck', 'curl'] });
  const first = await install(['build']);
  t.match(first, { status: 0, stdout: /^$/, stderr: 'installing system packages: cmake gstreamer1.0-libav\n' });
  t.match(starting(first.calls, 'apt-get'), [/ update$/, / install --yes .*--no-remove cmake gstreamer1.0-libav$/]);
  t.strictSame(starting(first.calls, 'sudo'), [], 'root needs no sudo');
  t.strictSame(starting((await install(['build'])).calls, 'apt-get'), []);
  t.match((await install(['test'])).stderr, 'installing system packages: shellcheck curl\n');
});

t.test('Chromium is installed for the tests, except on Ubuntu, where that would bring a snap', async (t) => {
  const { install, system } = await makeCheckout(t, { absent: ['chromium'] });
  writeFileSync(join(system, 'etc/os-release'), 'ID=ubuntu\nID_LIKE=debian\n');
  const { status, stderr, calls } = await install(['test']);
  t.match({ status, stderr }, { status: 0, stderr: 'only as a snap' });
  t.strictSame(starting(calls, 'apt-get'), []);
  writeFileSync(join(system, 'etc/os-release'), 'ID=debian\n');
  t.match((await install(['test'])).stderr, 'installing system packages: chromium\n');
});

t.test('trtexec is added where TensorRT is, in that version, and is not worth a failure', async (t) => {
  const jetson = await makeCheckout(t, { absent: ['libnvinfer-bin'] });
  const { status, calls, stderr } = await jetson.install(['build'], { APT_FAILS: 'install' });
  t.match(starting(calls, 'apt-get').at(-1), / install .* libnvinfer-bin=10.3.0.30-1$/);
  t.match({ status, stderr }, { status: 0, stderr: 'ONNX models run on the CPU until' });
  const plain = await makeCheckout(t, { absent: ['libnvinfer-bin', 'libnvinfer-dev'] });
  t.strictSame(starting((await plain.install(['build'])).calls, 'apt-get'), []);
});

t.test('a user goes through sudo for apt alone', async (t) => {
  const { install } = await makeCheckout(t, { absent: ['cmake'] });
  const { status, calls } = await install(['build'], { USER_ID: '1000' });
  t.equal(status, 0);
  t.strictSame(
    starting(calls, 'sudo').map((call) => call.includes(' apt-get ')),
    [true, true],
  );
});

t.test('a user without sudo is given the command, and needs none when nothing is missing', async (t) => {
  const { install } = await makeCheckout(t, { absent: ['shellcheck'], without: ['sudo'] });
  t.match(await install(['test'], { USER_ID: '1000' }), { status: 1, stderr: 'run: apt-get install shellcheck\n' });
  t.equal((await install(['build'], { USER_ID: '1000' })).status, 0);
});

t.test('a failed install stops it; a failed update does not', async (t) => {
  const { install } = await makeCheckout(t, { absent: ['cmake'] });
  const failed = await install(['build'], { APT_FAILS: 'install' });
  t.match(failed, { status: 1, stderr: 'sudo apt-get install cmake\n' });
  t.strictSame(starting(failed.calls, 'npm'), []);
  t.match(await install(['build'], { APT_FAILS: 'update' }), { status: 0, stderr: 'apt-get update failed' });
});

t.test('the servers that are installed for the tests are switched off', async (t) => {
  const withSystemd = await makeCheckout(t, { absent: ['mosquitto', 'prometheus'] });
  t.strictSame(starting((await withSystemd.install(['test'])).calls, 'systemctl'), [
    'systemctl disable --now mosquitto',
    'systemctl disable --now prometheus',
  ]);

  const withSysV = await makeCheckout(t, { absent: ['mosquitto'], without: ['systemctl'] });
  for (const name of ['invoke-rc.d', 'update-rc.d']) withSysV.addProgram(name, 'echo "rc $*" >>"$MACHINE/calls"');
  t.strictSame(starting((await withSysV.install(['test'])).calls, 'rc'), ['rc mosquitto stop', 'rc mosquitto disable']);
});

t.test('a broker that was already there is left alone', async (t) => {
  const { install } = await makeCheckout(t, { absent: ['mosquitto-clients'] });
  const { status, calls } = await install(['test']);
  t.equal(status, 0);
  t.strictSame(starting(calls, 'systemctl'), []);
});

t.test('a system without apt is told what is needed, and goes on once it has it', async (t) => {
  const { install, addProgram } = await makeCheckout(t, { without: ['apt-get', 'dpkg-query'] });
  t.match(await install(['build']), { status: 1, stderr: /libgstreamer1\.0-dev.*c\+\+ is missing/s });
  for (const name of ['c++', 'make', 'cmake']) addProgram(name, 'true');
  addProgram('pkg-config', 'false');
  t.match(await install(['build']), { status: 1, stderr: "GStreamer's development files are missing" });
  addProgram('pkg-config', 'true');
  t.equal((await install(['build'])).status, 0);
  t.match(await install(['build'], { KERNEL: 'Darwin' }), { status: 1, stderr: 'Linux only' });
});
