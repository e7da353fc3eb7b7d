import { connectAsync } from 'mqtt';
import t from 'tap';
import { UserError } from '../../../dist/common/errors.js';
import {
  MAX_COMMANDS_IN_PROGRESS,
  MAX_COMMANDS_PER_S,
  MAX_REFUSALS_PER_S,
  MAX_UNKNOWN_NAMES,
} from '../../../dist/outputs/mqtt/commands.js';
import { startMosquitto } from '../../support/mosquitto.js';
import { until } from '../../support/wait.js';
import { connectDevice, ROOT, received } from './device.js';

const echo = async (request) => ({ request });

/** The rate limits run on `clock`, which moves only when a test moves it. */
async function setUp(t, handlers, settings) {
  const broker = await startMosquitto(t);
  const replies = await broker.subscribe(`${ROOT}/replies/#`);
  const clock = { nowMs: 0 };
  const device = await connectDevice(t, { url: broker.url, ...settings }, { handlers, nowMs: () => clock.nowMs });
  const sender = await connectAsync(broker.url, { reconnectPeriod: 0 });
  t.teardown(() => sender.end(true));
  const send = (command, payload) => sender.publishAsync(`${ROOT}/commands/${command}`, payload, { qos: 1 });

  async function ask(command, payload) {
    const before = replies.messages.length;
    await send(command, payload);
    return (await received(replies, before + 1))[before];
  }
  async function sendMany(count, command) {
    for (let index = 0; index < count; index++) await send(command, JSON.stringify({ request_id: index }));
  }
  return { ...device, broker, replies, clock, send, ask, sendMany };
}

t.test("a reply is the envelope, the request's id and the handler's fields", async (t) => {
  const { ask } = await setUp(t, { echo, sly: async () => ({ ok: 'no', request_id: 'mine', device: 'other' }) });
  t.match(await ask('echo', '{"request_id":"a1","camera":"gate"}'), {
    topic: `${ROOT}/replies/echo`,
    qos: 1,
    json: { schema: 1, device: 'dock', seq: 1, request_id: 'a1', ok: true, request: { camera: 'gate' } },
  });
  t.hasStrict((await ask('sly', '{"request_id":0}')).json, { ok: true, request_id: 0, device: 'dock' });
  t.strictSame((await ask('echo', '')).json.request, {});
  for (const id of [`"${'x'.repeat(129)}"`, '{}', 'true', '12345678901234567890']) {
    t.hasStrict((await ask('echo', `{"request_id":${id}}`)).json, { request_id: null, ok: true });
  }
});

t.test('bad requests get a clear error and reach no handler', async (t) => {
  const { ask, commands } = await setUp(t, { echo });
  const cases = [
    ['echo', '{"camera": gate}', /not valid JSON/],
    ['echo', Buffer.from([0xff, 0xfe, 0]), /not valid JSON/],
    ['echo', '[]', /not a JSON object/],
    ['echo', 'null', /not a JSON object/],
    ['echo', '{}'.padEnd(4097), /4097 bytes; the limit is 4096/],
    ['ecko', '', /unknown command "ecko"; the commands are: echo$/],
    ['constructor', '', /unknown command/],
  ];
  for (const [command, payload, error] of cases) {
    t.match(await ask(command, payload), { topic: `${ROOT}/replies/${command}`, json: { ok: false, error } });
  }
  t.hasStrict(commands.counters(), { accepted: 0, refused_invalid: cases.length });
  t.equal((await ask('echo', '{}'.padEnd(4096))).json.ok, true);
});

t.test("a handler's failure is answered, without secrets or internals", async (t) => {
  const { ask, commands, redactor, lines } = await setUp(t, {
    lost: () => Promise.reject(new UserError('failed', 'camera gate refused hunter2')),
    buggy: () => {
      throw new TypeError('x is undefined');
    },
  });
  redactor.add(['hunter2']);
  const { json } = await ask('lost', '{"request_id":7}');
  t.match(json, { request_id: 7, ok: false, error: /^camera gate refused (?!hunter2)/ });
  t.match((await ask('buggy', '')).json, { ok: false, error: /^internal error/ });
  t.strictSame(lines.error, ['the buggy command failed: x is undefined']);
  t.hasStrict(commands.counters(), { accepted: 2, failed: 2, in_progress: 0 });
});

t.test('a retained command is not run at any connect', async (t) => {
  const broker = await startMosquitto(t);
  await broker.publish(`${ROOT}/commands/echo`, '{"request_id":"stale"}', { retain: true });
  const replies = await broker.subscribe(`${ROOT}/replies/#`);
  const { connection, commands, lines } = await connectDevice(t, { url: broker.url }, { handlers: { echo } });
  await connection.stop();
  connection.start();
  await until('both copies', () => commands.counters().ignored_retained === 2);
  await broker.publish(`${ROOT}/commands/echo`, '{"request_id":"fresh"}');
  t.equal((await received(replies, 1))[0].json.request_id, 'fresh');
  t.equal(lines.warn.length, 1);
});

t.test('commands work again after a restart of the broker', async (t) => {
  const { broker } = await setUp(t, { echo });
  await broker.stop();
  await broker.start();
  await received(await broker.subscribe(`${ROOT}/status`), 1);
  const replies = await broker.subscribe(`${ROOT}/replies/echo`);
  await broker.publish(`${ROOT}/commands/echo`, '');
  t.equal((await received(replies, 1))[0].json.ok, true);
});

t.test('with commands off, the device does not even subscribe', async (t) => {
  const { connection, send, broker } = await setUp(t, { echo }, { commands: false });
  const heard = [];
  connection.on('message', ({ topic }) => heard.push(topic));
  connection.subscribe('marker');
  await send('echo', '');
  await broker.publish(`${ROOT}/marker`, 'after', { retain: true });
  await until('the marker', () => heard.length);
  t.strictSame(heard, ['marker']);
});

t.test('the rate is limited, and so are the refusals', async (t) => {
  const { sendMany, ask, commands, replies, clock } = await setUp(t, { echo });
  await sendMany(MAX_COMMANDS_PER_S + 100, 'echo');
  await until('every refusal', () => commands.counters().refused_rate === 100);
  t.hasStrict(commands.counters(), { accepted: MAX_COMMANDS_PER_S, unanswered: 100 - MAX_REFUSALS_PER_S });
  const refusals = (await received(replies, MAX_COMMANDS_PER_S + MAX_REFUSALS_PER_S)).filter(({ json }) => !json.ok);
  t.equal(refusals.length, MAX_REFUSALS_PER_S);
  t.match(refusals[0].json, { request_id: MAX_COMMANDS_PER_S, error: /200 a second/ });
  clock.nowMs += 5;
  t.equal((await ask('echo', '')).json.ok, true);
});

t.test('commands in progress are limited', async (t) => {
  const finishers = [];
  const slow = () => new Promise((resolve) => finishers.push(resolve));
  const { sendMany, ask, commands, replies } = await setUp(t, { slow });
  await sendMany(MAX_COMMANDS_IN_PROGRESS, 'slow');
  t.match((await ask('slow', '')).json, { ok: false, error: /already in progress/ });
  for (const finish of finishers) finish({});
  await received(replies, MAX_COMMANDS_IN_PROGRESS + 1);
  t.hasStrict(commands.counters(), { accepted: MAX_COMMANDS_IN_PROGRESS, in_progress: 0, refused_busy: 1 });
});

t.test('unknown command names cannot create unlimited reply topics', async (t) => {
  const { send, commands, connection, clock } = await setUp(t, { echo });
  const count = MAX_UNKNOWN_NAMES + 10;
  connection.on('message', () => {
    clock.nowMs += 1000;
  });
  for (let index = 0; index < count; index++) await send(`guess${index}`, '');
  await until('every refusal', () => commands.counters().refused_invalid === count);
  t.equal(commands.counters().unanswered, 10);
});
