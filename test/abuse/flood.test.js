import { connectAsync } from 'mqtt';
import t from 'tap';
import { startDaemon } from '../support/cli.js';
import { startMosquitto } from '../support/mosquitto.js';
import { until } from '../support/wait.js';

/** Half of what is sent, so a daemon that kept the commands would die. */
const HEAP_CAP_MB = 48;
const RESIDENT_CAP_MB = 200;

t.test('a daemon under a cap on its heap refuses a flood of commands, and goes on', async (t) => {
  const broker = await startMosquitto(t, { config: ['max_queued_messages 10000'] });
  // Under MQTT 5 the broker would keep the large commands to itself.
  const config = { cameras: { gate: { source: 'test://', fps: 2 } }, mqtt: { protocol: '3.1.1' } };
  const daemon = await startDaemon(t, broker, config, { NODE_OPTIONS: `--max-old-space-size=${HEAP_CAP_MB}` });
  await until('detections', () => daemon.detections('gate').length > 0);
  // This subscriber would get the flood too, and fall behind.
  await daemon.subscriber.stop();
  const [health, frames, replies] = await Promise.all(
    ['health', 'cameras/gate/detections', 'replies/trigger'].map(
      async (topic) => (await broker.subscribe(`steadyframe/rig/${topic}`)).messages,
    ),
  );

  const flood = [
    ...Array(1500).fill(`{"a":"${'x'.repeat(64 * 1024)}"}`),
    ...Array(1000).fill('['.repeat(4096)),
    ...Array(1000).fill('{"camera":"none"}'),
  ];
  const sender = await connectAsync(broker.url, { reconnectPeriod: 0 });
  for (const text of flood) await sender.publishAsync('steadyframe/rig/commands/trigger', text);
  await sender.endAsync();
  const { commands, memory_mb } = await until('every command to be counted', () => {
    const latest = health.at(-1)?.json;
    const { accepted, refused_invalid, refused_rate, refused_busy } = latest?.commands ?? {};
    return accepted + refused_invalid + refused_rate + refused_busy === flood.length && latest;
  });
  t.equal(commands.refused_invalid, 2500);
  t.ok(memory_mb.daemon < RESIDENT_CAP_MB, `it holds ${memory_mb.daemon} MB`);
  t.match((await until('a reply', () => replies[0])).json, { ok: false, error: 'the limit is 4096' });
  const before = frames.length;
  await until('more detections', () => frames.length > before);
});
