import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import t from 'tap';
import { SCENE, startReloadable } from '../daemon/reload-rig.js';
import { runCli, scratchFolder, startCli } from '../support/cli.js';
import { startMosquitto } from '../support/mosquitto.js';
import { freePort } from '../support/ports.js';
import { until } from '../support/wait.js';

// Every secret here has this mark in it.
const MARK = /.{0,80}S3CRET.{0,40}/g;

/** A camera that redirects to a signed address, and finds nothing there. */
async function startWebCamera(t) {
  const server = createServer((request, response) => {
    const location = `http://${request.headers.host}/signed/redirectS3CRET`;
    response.writeHead(...(request.url.startsWith('/moved') ? [302, { location }] : [404])).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

t.test("no secret of an address or a pipeline is shown, even in GStreamer's messages", async (t) => {
  const [broker, web, folder] = [await startMosquitto(t), await startWebCamera(t), scratchFolder(t)];
  const [closed, httpPort] = [await freePort(), await freePort()];
  const sources = {
    path: `gst://souphttpsrc location=${web}/pathS3CRET ! jpegdec`,
    query: `gst://souphttpsrc location=${web}/video?odd=queryS3CRET&password=a&restS3CRET ! jpegdec`,
    moved: `gst://souphttpsrc location=${web}/moved ! jpegdec`,
    header: 'gst://souphttpsrc extra-headers="Authorization: Bearer headerS3CRET" ! jpegdec',
    unquoted: 'gst://videotestsrc name=one wordS3CRET ! videoconvert',
    web: `${web.replace('//', '//me:webS3CRET@')}/moved?odd=webQueryS3CRET`,
    unifi: `rtsps://127.0.0.1:${closed}/unifiS3CRET?enableSrtp`,
  };
  const cameras = Object.fromEntries(Object.entries(sources).map(([name, source]) => [name, { source }]));
  const mqtt = { url: broker.url.replace('//', '//brokerS3CRET@') };
  const env = { STEADYFRAME_HTTP__LISTEN: `127.0.0.1:${httpPort}`, no_proxy: '*' };
  const rig = await startReloadable(t, broker, { cameras, mqtt, log: { level: 'debug' } }, { env });
  const lost = () =>
    new Set(rig.payloads('events').flatMap(({ type, camera }) => (type === 'camera_lost' ? camera : [])));
  await until('every camera to fail', () => lost().size === Object.keys(sources).length);

  // A library's message that happens to quote what a new password file holds.
  writeFileSync(join(folder, 'password'), 'fileS3CRET\n');
  rig.config.cameras.login = {
    source: `rtsp://127.0.0.1:${closed}/live`,
    username: 'me',
    password_file: join(folder, 'password'),
  };
  rig.config.cameras.quoting = { ...SCENE, source: 'gst://videotestsrc pattern=fileS3CRET' };
  const printed = await runCli(t, ['config', 'print', '--config', rig.file]);
  const doctor = await runCli(t, ['doctor', '--json', '--config', rig.file]);
  const reload = await rig.reload();
  t.equal(reload.status, 0);
  if (reload.status === 0) await until('the new camera to fail', () => lost().has('quoting'));

  const outputs = {
    'config print': printed.stdout,
    doctor: doctor.stdout,
    reload: reload.stdout + reload.stderr,
    status: JSON.stringify(await rig.health()),
    '/health': await (await fetch(`http://127.0.0.1:${httpPort}/health`)).text(),
    MQTT: rig.subscriber.messages.map(({ text }) => text).join('\n'),
    log: rig.daemon.stderr,
  };
  for (const [name, text] of Object.entries(outputs)) t.strictSame(text.match(MARK), null, name);
  for (const name of ['config print', 'status', '/health', 'MQTT', 'log']) {
    t.match(outputs[name], `${web}/***`, `${name} still names the host`);
  }
});

t.test('nor does a mistake in the config or on the command line show one', async (t) => {
  const file = join(scratchFolder(t), 'config.yaml');
  const cameras = [
    '{ source: "recorder.example:7441/pathS3CRET" }',
    '{ source: "camera.example/video?key=queryS3CRET" }',
    '{ source: "rtsp://camera/live", password: {aS3CRET: 1, aS3CRET: 2} }',
  ];
  for (const camera of cameras) {
    writeFileSync(file, `cameras:\n  gate: ${camera}\n`);
    const { status, stdout, stderr } = await runCli(t, ['config', 'print', '--config', file]);
    t.ok(status !== 0 && !`${stdout}${stderr}`.includes('S3CRET'), camera);
  }
  t.match((await runCli(t, ['rtsp://camera/pathS3CRET'])).stderr, "unknown command 'rtsp://camera/***'");
});

t.test('demo takes its source out of the process list', async (t) => {
  const source = `rtsp://me:loginS3CRET@127.0.0.1:${await freePort()}/live`;
  const demo = startCli(t, ['demo', '--model', 'test-scene', source]);
  await until('the demo', () => demo.stdout);
  t.notMatch(readFileSync(`/proc/${demo.child.pid}/cmdline`, 'utf8'), 'S3CRET');
});
