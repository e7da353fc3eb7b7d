import { keepHeapSmall } from '../heap.js';
import { VERSION } from '../package.js';
import { explainHiddenFiles } from '../service/named-files.js';
import { connectToSystemd } from '../service/systemd.js';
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
  keepHeapSmall();
  const { settings, log, redactor } = context;
  const systemd = connectToSystemd(process.env, log, redactor);
  const stopping = new AbortController();
  const signalled = new Promise<null>((resolve) => {
    for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, () => resolve(null));
  });
  let daemon: Daemon | undefined;
  const handlers = { status: () => daemonStatus(settings, daemon?.currentHealth() ?? null) };
  void serveStatus(stopping.signal, { folder: servedFolder(settings, process.env), handlers, log });
  try {
    if (systemd) explainHiddenFiles(settings, log);
    const fatal = new Promise((_, onFatal) => {
      daemon = new Daemon({ ...context, systemd, onFatal });
      daemon.start();
      systemd?.ready();
      log.info(`steadyframe ${VERSION} publishes under ${settings.mqtt.topic_prefix}/${settings.device_id}/`);
    });
    await Promise.race([fatal, signalled, finished]);
    log.info('stopping');
    systemd?.stopping();
  } catch (error) {
    systemd?.stopping(error);
    throw error;
  } finally {
    stopping.abort();
    setTimeout(() => process.exit(), EXIT_DEADLINE_MS).unref();
    await daemon?.stop();
  }
}
