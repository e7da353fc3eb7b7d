import { locateModel } from '../model/catalogue.js';
import { VERSION } from '../package.js';
import { servedFolder } from '../status/address.js';
import { daemonStatus } from '../status/protocol.js';
import { serveStatus } from '../status/server.js';
import { Daemon, type DaemonOptions } from './daemon.js';

/** Whatever still holds the process then, such as a child that cannot be killed, is left behind. */
const EXIT_DEADLINE_MS = 4000;

/** Runs the daemon until a signal comes, `finished` settles, or the model proves unusable. */
export async function runDaemon(
  context: Pick<DaemonOptions, 'settings' | 'log' | 'redactor' | 'forgetful'>,
  finished: Promise<void> = new Promise(() => {}),
): Promise<void> {
  const { settings, log } = context;
  const stopping = new AbortController();
  const signalled = new Promise<null>((resolve) => {
    for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, () => resolve(null));
  });
  let daemon: Daemon | undefined;
  const handlers = { status: () => daemonStatus(settings, daemon?.currentHealth() ?? null) };
  void serveStatus(stopping.signal, { folder: servedFolder(settings, process.env), handlers, log });
  try {
    const model = await Promise.race([
      locateModel(settings.model.path, settings.state_dir, log, stopping.signal),
      signalled,
    ]);
    if (!model) return;
    const fatal = new Promise((_, onFatal) => {
      daemon = new Daemon({ ...context, model, onFatal });
      daemon.start();
      log.info(`steadyframe ${VERSION} publishes under ${settings.mqtt.topic_prefix}/${settings.device_id}/`);
    });
    await Promise.race([fatal, signalled, finished]);
    log.info('stopping');
  } finally {
    stopping.abort();
    setTimeout(() => process.exit(), EXIT_DEADLINE_MS).unref();
    await daemon?.stop();
  }
}
