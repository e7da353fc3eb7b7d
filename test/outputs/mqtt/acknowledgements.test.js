import t from 'tap';
import { startEventDevice } from '../../store/rig.js';
import { runCli } from '../../support/cli.js';
import { startMosquitto } from '../../support/mosquitto.js';
import { until } from '../../support/wait.js';
import { startProxy } from './proxy.js';

// Each case waits out the deadline.
t.jobs = 5;

for (const protocol of [5, '3.1.1']) {
  t.test(`messages that the broker never acknowledges under MQTT ${protocol} are sent again`, async (t) => {
    const broker = await startMosquitto(t);
    const { messages } = await broker.subscribe('steadyframe/dock/#');
    let swallowing = false;
    const proxy = await startProxy(t, broker, ({ cmd }) => {
      swallowing &&= cmd !== 'connect';
      return !(swallowing && cmd === 'publish');
    });
    const device = await startEventDevice(t, { url: proxy.url, protocol, keepalive_s: 600 });
    await until('the first states', () => messages.length === 2);
    swallowing = true;
    const ids = Array.from({ length: 50 }, () => device.bus.publishEvent({ type: 'line_cross' }));
    for (let number = 1; number <= 50; number++) device.publisher.health({ number });

    const arrived = (topic) => messages.filter((one) => one.topic.endsWith(topic)).map(({ json }) => json);
    await until('every event', () => new Set(arrived('/events').map(({ id }) => id)).size === ids.length, 60_000);
    await until('the last health', () => arrived('/health').at(-1)?.number === 50);
    await until('an empty outbox', () => device.counters().waiting === 0);
    t.match(device.lines.warn, [/left a message unacknowledged; check the broker's rate limits/]);
    t.equal(device.counters().dropped, 0);
  });
}

t.test('a subscription that is never acknowledged does not hang watch', async (t) => {
  const proxy = await startProxy(t, await startMosquitto(t), ({ cmd }) => cmd !== 'subscribe');
  t.match(await runCli(t, ['watch', '--once', proxy.url]), { status: 1, stderr: /unacknowledged/ });
});

t.test('a link that is only slow is kept', async (t) => {
  const broker = await startMosquitto(t);
  let socket;
  const proxy = await startProxy(t, broker, (_, client) => (socket = client));
  const device = await startEventDevice(t, { url: proxy.url, keepalive_s: 600 });
  await until('the connection', () => device.connection.connected);
  socket.pause();
  device.bus.publishEvent({ type: 'line_cross' });
  await new Promise((resolve) => setTimeout(resolve, 18_000));
  socket.resume();
  await until('an empty outbox', () => device.counters().waiting === 0);
  t.strictSame(device.lines.warn, []);
});
