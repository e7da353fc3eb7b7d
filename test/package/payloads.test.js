import { execFile, spawn } from 'node:child_process';
import { cpSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import t from 'tap';
import { packagePath } from '../../dist/common/package.js';
import { scratchFolder, startDaemon } from '../support/cli.js';
import { startMosquitto } from '../support/mosquitto.js';
import { until } from '../support/wait.js';
import { MANIFEST } from './licences.js';
import { checkerOf } from './schemas.js';

/** Debian's, which is the one that has python3-paho-mqtt. */
const PYTHON = '/usr/bin/python3';

/** Compiles the example strictly, in a project that depends on steadyframe. */
async function compileExample(t) {
  const project = scratchFolder(t);
  mkdirSync(join(project, 'node_modules'));
  symlinkSync(packagePath(''), join(project, 'node_modules/steadyframe'));
  for (const name of ['mqtt', '@types'])
    symlinkSync(packagePath(`node_modules/${name}`), join(project, 'node_modules', name));
  writeFileSync(join(project, 'package.json'), '{"type":"module"}');
  cpSync(packagePath('examples/subscriber.ts'), join(project, 'subscriber.ts'));
  const flags = ['--strict', '--module', 'nodenext', '--skipLibCheck', '--erasableSyntaxOnly', '--types', 'node'];
  const tsc = packagePath('node_modules/.bin/tsc');
  const { stdout } = await promisify(execFile)(tsc, [...flags, '--listFiles', 'subscriber.ts'], { cwd: project });
  return { script: join(project, 'subscriber.js'), typeFiles: stdout };
}

async function startExample(t, program, ...args) {
  const child = spawn(program, args, { stdio: ['ignore', 'pipe', 'inherit'] });
  t.teardown(() => child.kill('SIGKILL'));
  let printed = '';
  child.stdout.setEncoding('utf8').on('data', (text) => {
    printed += text;
  });
  const shown = (text) =>
    until(`${args[0]} to print ${text}`, () => {
      if (child.exitCode !== null) throw new Error(`${args[0]} exited with status ${child.exitCode}`);
      return printed.includes(text) && printed;
    });
  await shown('subscribed');
  return shown;
}

const { script, typeFiles } = await compileExample(t);
const broker = await startMosquitto(t);
const examples = {
  TypeScript: await startExample(t, process.execPath, script, broker.url),
  Python: await startExample(t, PYTHON, packagePath('examples/subscriber.py'), '127.0.0.1', String(broker.port)),
};
const image = join(scratchFolder(t), 'later.jpg');
const daemon = await startDaemon(t, broker, {
  cameras: {
    gate: {
      source: 'test://',
      fps: 10,
      zones: { left: { points: '[[0, 0], [0.5, 0], [0.5, 1], [0, 1]]', dwell_s: 0.1 } },
      lines: { middle: { points: '[[0.5, 0], [0.5, 1]]' } },
    },
    belt: { source: 'test://', fps: 5, mode: 'trigger' },
    late: { source: image, fps: 1 },
  },
});
const eventOf = (type) => until(type, () => daemon.payloads('events').find((event) => event.type === type));

await eventOf('finding_raised');
const lost = await eventOf('camera_lost');
cpSync(packagePath('assets/check-photo.jpg'), image);
await eventOf('camera_restored');
for (const type of ['zone_enter', 'zone_dwell', 'zone_exit', 'line_cross']) await eventOf(type);
await until('the triggered camera', () => daemon.texts('cameras/belt/status').includes('streaming'));
for (const [command, request] of [
  ['trigger', '{"request_id":1}'],
  ['trigger', '{"request_id":"b","camera":"gate"}'],
  ['reset_baseline', ''],
  ['snapshot', '{"camera":"gate"}'],
  ['reset_counts', '{"camera":"gate"}'],
  ['pause', '{"camera":"belt"}'],
  ['unknown', '['],
]) {
  const before = daemon.payloads(`replies/${command}`).length;
  await broker.publish(`steadyframe/rig/commands/${command}`, request);
  await until('the reply', () => daemon.payloads(`replies/${command}`).length > before);
}
const frame = await until('boxes', () => daemon.detections('gate').find(({ detections }) => detections.length > 0));

t.test('real payloads fit their schemas, which take added fields and refuse missing or wrong ones', async (t) => {
  for (const [name, topic] of [
    ['detections', /\/detections$/],
    ['counts', /\/counts$/],
    ['health', /\/health$/],
    ['event', /\/events$/],
    ['reply', /\/replies\//],
    ['trigger-reply', /\/replies\/trigger$/],
    ['snapshot-reply', /\/replies\/snapshot$/],
    ['pause-reply', /\/replies\/pause$/],
    ['reset-counts-reply', /\/replies\/reset_counts$/],
  ]) {
    const problemOf = checkerOf(name);
    const payloads = daemon.subscriber.messages.filter((message) => topic.test(message.topic)).map(({ json }) => json);
    t.strictSame([...new Set(payloads.map(problemOf))], [null], name);
    t.not(payloads[0].ok, false);
    t.equal(problemOf({ ...payloads[0], added: 1 }), null);
    t.ok(problemOf({ ...payloads[0], seq: undefined }));
    t.ok(problemOf({ ...payloads[0], time: 0 }));
  }
});

t.test('an event of a known type must have its fields, and a later type or cause passes', async (t) => {
  const problemOf = checkerOf('event');
  const raised = await eventOf('finding_raised');
  t.ok(problemOf({ ...lost, camera: undefined }));
  t.equal(problemOf({ ...lost, camera: undefined, type: 'added' }), null);
  t.equal(problemOf({ ...raised, finding: { ...raised.finding, cause: 'added' } }), null);
});

t.test('the examples print detections, health and each event once', async (t) => {
  await broker.publish('steadyframe/rig/events', JSON.stringify(lost));
  await broker.publish('steadyframe/other/health', '');
  await broker.publish('steadyframe/rig/events', JSON.stringify({ ...lost, id: 'last', type: 'last' }));
  const losses = daemon.payloads('events').filter(({ type, camera }) => type === 'camera_lost' && camera === 'late');
  for (const [language, shown] of Object.entries(examples)) {
    const printed = await shown('rig event last');
    t.match(printed, `rig/gate frame ${frame.frame}: ${frame.detections[0].label} `, language);
    t.match(printed, 'rig has camera_lost: ');
    t.equal(printed.match(/rig event camera_lost: late/g).length, new Set(losses.map(({ id }) => id)).size);
  }
});

t.test('the types need no package that a user lacks', async (t) => {
  const needed = Object.keys(MANIFEST.devDependencies).filter((name) => typeFiles.includes(`node_modules/${name}/`));
  t.strictSame(needed, ['@types/node', 'typescript']);
});
