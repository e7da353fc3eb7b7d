import t from 'tap';
import { cameraError, cameraStates, logLines, nextDetections, untilState } from '../support/cameras.js';
import { startDaemon } from '../support/cli.js';
import { encodeClip } from '../support/clips.js';
import { startMosquitto } from '../support/mosquitto.js';
import { startRtspServer } from '../support/rtsp.js';
import { showsEarlyScene } from '../support/scene.js';
import { until } from '../support/wait.js';

const clips = { h264: await encodeClip(t), h265: await encodeClip(t, { codec: 'h265' }) };

t.jobs = 3;

/** What was published for a camera, in order, with each run of detections as one word. */
function story(daemon, camera) {
  return daemon.subscriber.messages
    .filter(({ topic }) => topic.endsWith(`/${camera}/status`) || topic.endsWith(`/${camera}/detections`))
    .map(({ text, json }) => (json ? 'detections' : text))
    .filter((word, index, words) => word !== words[index - 1]);
}

t.test('H.264 and H.265, over TCP and UDP', async (t) => {
  const servers = {};
  const cameras = { other: { source: 'test://', fps: 5, timeout_s: 60 } };
  for (const codec of ['h264', 'h265']) {
    for (const transport of ['tcp', 'udp']) {
      const name = `${codec}-${transport}`;
      servers[name] = await startRtspServer(t, { file: clips[codec], transport, sound: codec === 'h265' });
      cameras[name] = { source: servers[name].url, transport, timeout_s: 2, decoder: 'software' };
    }
  }
  const daemon = await startDaemon(t, await startMosquitto(t), { cameras });
  const forEach = (action) => Promise.all(Object.entries(servers).map(([name, server]) => action(name, server)));
  const allShowTheScene = (t) =>
    forEach(async (name) => t.ok((await nextDetections(daemon, name)).every(showsEarlyScene), name));

  await t.test('give the shapes where they are', async (t) => {
    await allShowTheScene(t);
    await forEach(async (name) => {
      // On a busy machine the first attempt can outlast the short timeout that the outages below need.
      t.match(story(daemon, name).join(), /^connecting,(lost,)?streaming,detections/);
      await logLines(daemon, name, new RegExp(`at 320x240, decoded in software by avdec_${name.slice(0, 4)}`));
    });
  });

  for (const [outage, begin, end] of [
    ['a server that stops', 'stop', 'start'],
    ['a server that falls silent', 'freeze', 'thaw'],
  ]) {
    await t.test(`come back after ${outage}`, async (t) => {
      await forEach((_, server) => server[begin]());
      await forEach((name) => untilState(daemon, name, 'lost'));
      await nextDetections(daemon, 'other', 2);
      const countsBefore = await forEach((name) => daemon.detections(name).length);
      await nextDetections(daemon, 'other', 3);
      t.same(await forEach((name) => daemon.detections(name).length), countsBefore, 'nothing comes from old frames');
      await forEach(async (name) => t.match(await cameraError(daemon, name), /check the camera's power/));

      await forEach((_, server) => server[end]());
      await allShowTheScene(t);
      await forEach((name) => logLines(daemon, name, /is streaming again/));
      await forEach((name) => t.same(story(daemon, name).slice(-2), ['streaming', 'detections']));
    });
  }

  t.same(cameraStates(daemon, 'other'), ['connecting', 'streaming'], 'the other camera ran on');
  await forEach((name) => until('reconnects to be counted', () => daemon.health().cameras[name].reconnects >= 2));
  t.equal(daemon.health().vision.restarts, 0);
});

t.test('frames that lost packets have damaged are not published', async (t) => {
  const cameras = {};
  for (const [codec, file] of Object.entries(clips)) {
    cameras[codec] = { source: (await startRtspServer(t, { file, lossy: true })).url, transport: 'udp', timeout_s: 60 };
  }
  const daemon = await startDaemon(t, await startMosquitto(t), { cameras });
  const payloads = await Promise.all(Object.keys(clips).map((codec) => nextDetections(daemon, codec, 30)));
  t.equal(payloads.flat().filter(showsEarlyScene).length, 60);
});

t.test('passwords and mistakes in the source', async (t) => {
  // For each camera, its password and how the source spells it.
  const passwords = {
    raw: ['p@ss#w%rd/1?', 'p@ss#w%rd/1?'],
    encoded: ['s3@cr#t%zz', 's3%40cr%23t%25zz'],
    literal: ['only%41looks', 'only%41looks'],
    quotes: ['a"b\\c! d=é', 'a"b\\c! d=é'],
    wrong: ['the-right-one', 'n0t@th#s%one'],
  };
  const cameras = {};
  for (const [name, [password, typed]] of Object.entries(passwords)) {
    const { url } = await startRtspServer(t, { file: clips.h264, user: 'admin', password });
    cameras[name] = { source: url.replace('//', `//admin:${typed}@`), timeout_s: 60 };
  }
  const udpOnly = await startRtspServer(t, { file: clips.h264, transport: 'udp' });
  cameras.transport = { source: udpOnly.url };
  cameras.path = { source: udpOnly.url.replace('/stream', '/other') };
  const daemon = await startDaemon(t, await startMosquitto(t), { cameras, log: { level: 'debug' } });

  for (const name of ['raw', 'encoded', 'literal', 'quotes']) {
    await nextDetections(daemon, name, 1);
    t.same(cameraStates(daemon, name), ['connecting', 'streaming'], `the ${name} password works at once`);
  }
  t.match(await cameraError(daemon, 'wrong'), 'the camera refused the user name or password');
  t.match(await cameraError(daemon, 'transport'), 'set transport to the other of tcp and udp');
  t.match(await cameraError(daemon, 'path'), 'no stream at this path');

  // Time for several retries.
  await nextDetections(daemon, 'raw', 15);
  daemon.child.kill('SIGTERM');
  const { stdout, stderr } = await daemon.ended;
  for (const name of ['wrong', 'path']) t.equal((await logLines(daemon, name, /./)).length, 1, `one line for ${name}`);
  const everything = [stdout, stderr, ...daemon.subscriber.messages.map(({ text }) => text)].join('\n');
  const spellings = Object.values(passwords)
    .flat()
    .flatMap((secret) => [secret, encodeURIComponent(secret), JSON.stringify(secret).slice(1, -1)]);
  t.same(
    spellings.filter((secret) => everything.includes(secret)),
    [],
    'no password is in the log or a payload',
  );
});
