import { existsSync } from 'node:fs';
import type { Command } from 'commander';
import { connectAsync } from 'mqtt';
import { UserError } from '../../common/errors.js';
import { defaultSettings, loadSettings } from '../../config/load.js';
import type { Settings } from '../../config/settings.js';
import { parseSource } from '../../config/source.js';
import { runDaemon } from '../../daemon/lifetime.js';
import { type ModelFlags, modelOverrides, numberBetween, openContext, withModelFlags } from '../context.js';
import { formatMessage } from '../format-messages.js';

interface DemoFlags extends ModelFlags {
  seconds?: number;
}

/** Slow enough for the output to be read. */
const SCENE_FPS = 10;

/** Every shape crosses the line and visits the zone. */
const SCENE_CAMERA = {
  source: 'test://',
  fps: SCENE_FPS,
  zones: { right: { points: '[[0.65, 0.05], [0.95, 0.05], [0.95, 0.97], [0.65, 0.97]]', dwell_s: 3 } },
  lines: { middle: { points: '[[0.5, 1], [0.5, 0]]' } },
};

function demoSettings(source: string | undefined, flags: DemoFlags): Settings {
  const { env } = process;
  if (flags.config !== undefined) {
    const overrides = { ...modelOverrides(flags), cameras: source === undefined ? undefined : { demo: { source } } };
    return loadSettings({ file: flags.config, env, needsCameras: true, overrides });
  }
  const isScene = source === undefined || source === 'test://';
  const model = flags.model ?? (isScene ? 'test-scene' : undefined);
  const camera = isScene ? SCENE_CAMERA : { source };
  return defaultSettings({ env, overrides: { ...modelOverrides({ ...flags, model }), cameras: { demo: camera } } });
}

/** The daemon would wait for a missing file to appear. In the demo, it is more likely a typing error. */
function refuseMissingFiles({ cameras }: Settings): void {
  for (const source of Object.values(cameras).map((camera) => parseSource(camera.source))) {
    if (source.kind === 'file' && !existsSync(source.path))
      throw new UserError('failed', `${source.path}: there is no such file`, 'check the path');
  }
}

async function demo(source: string | undefined, flags: DemoFlags): Promise<void> {
  // Hides a password in the source from the process list.
  process.title = 'steadyframe demo';
  const settings = demoSettings(source, flags);
  refuseMissingFiles(settings);
  const context = openContext(settings);
  // Loaded here, so that the daemon does not carry a broker.
  const broker = await (await import('./embedded-broker.js')).startEmbeddedBroker();
  settings.mqtt = { ...defaultSettings({ env: {} }).mqtt, url: broker.url, topic_prefix: settings.mqtt.topic_prefix };
  const subscriber = await connectAsync(broker.url, { reconnectPeriod: 0 });
  await subscriber.subscribeAsync('#');
  context.log.info(`the demo's broker is on loopback; for the JSON: mosquitto_sub -p ${broker.port} -v -t '#'`);

  const playing = new Set(Object.keys(settings.cameras));
  let streamed = false;
  let timer: NodeJS.Timeout | undefined;
  const finished = new Promise<void>((finish) => {
    subscriber.on('message', (topic, payload) => {
      console.log(formatMessage(topic, payload));
      const [, camera] = /\/cameras\/([^/]+)\/status$/.exec(topic) ?? [];
      const state = camera === undefined ? 'connecting' : payload.toString();
      if (state === 'connecting') return;
      streamed ||= state === 'streaming';
      // The time counts from the first camera status, so that downloading and loading the model do not use it up.
      if (flags.seconds !== undefined) timer ??= setTimeout(finish, flags.seconds * 1000).unref();
      if (state === 'ended' && playing.delete(camera ?? '') && playing.size === 0) finish();
    });
  });
  try {
    await runDaemon({ ...context, inMemory: true, anyPort: true }, finished);
  } finally {
    await subscriber.endAsync();
    await broker.close();
  }
  if (timer && !streamed) throw new UserError('failed', 'no camera gave a frame', 'the log above says why');
}

export function addDemoCommand(program: Command): void {
  withModelFlags(program.command('demo'))
    .description('run the daemon with a broker of its own, and print what a subscriber receives')
    .argument('[source]', 'a camera or a file (default: test://, with the test-scene model)')
    .option(
      '--seconds <seconds>',
      'stop after this long (default: at Ctrl-C, or the end of the file)',
      numberBetween(0.1, 1e6),
    )
    .action(demo);
}
