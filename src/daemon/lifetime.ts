import { keepHeapSmall } from '../common/heap.js';
import type { FlushableLog } from '../common/log/logger.js';
import { VERSION } from '../common/package.js';
import { explainHiddenFiles } from '../config/named-files.js';
import type { Settings } from '../config/settings.js';
import { Reloader } from '../control/reloader.js';
import { servedFolder } from '../outputs/status-socket/address.js';
import { daemonStatus } from '../outputs/status-socket/protocol.js';
import { serveStatus } from '../outputs/status-socket/server.js';
import { connectToSystemd } from '../outputs/systemd/systemd.js';
import { Daemon, type DaemonOptions } from './daemon.js';

export interface RunOptions extends Pick<DaemonOptions, 'settings' | 'redactor' | 'inMemory' | 'anyPort'> {
  log: FlushableLog;
  /** Where the settings came from. Without it the daemon cannot be reloaded. */
  config?: { file: string; load(): Settings };
}

/** Whatever still holds the process then, such as a child that cannot be killed, is left behind. */
const EXIT_DEADLINE_MS = 4000;

/** Runs the daemon until a signal comes, `finished` settles, or the model proves unusable. */
export async function runDaemon(context: RunOptions, finished: Promise<void> = new Promise(() => {})): Promise<void> {
  keepHeapSmall();
  const { log, redactor, config } = context;
  let { settings } = context;
  const systemd = connectToSystemd(process.env, log, redactor);
  const stopping = new AbortController();
  const signalled = new Promise<null>((resolve) => {
    for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, () => resolve(null));
  });
  let daemon: Daemon | undefined;
  const hintsFor = systemd ? explainHiddenFiles : () => [];
  const reloader =
    config &&
    new Reloader({
      settings,
      log,
      redactor,
      load: config.load,
      hintsFor,
      async apply(next, stop) {
        await daemon?.reconfigure(next, stop);
        settings = next.settings;
        log.setLevel(settings.log.level);
      },
      onOutcome: (outcome) => daemon?.onReloadOutcome(outcome),
    });
  const served = { folder: servedFolder(settings, process.env), log };
  const status = () => daemonStatus(settings, daemon?.currentHealth() ?? null);
  void serveStatus(stopping.signal, { ...served, handlers: { status } });
  if (reloader) {
    const handlers = { config_file: () => config.file, reload: () => reloader.reload() };
    void serveStatus(stopping.signal, { ...served, handlers, isPrivate: true });
    process.on('SIGHUP', () => void reloader.reload());
  }
  try {
    for (const hint of hintsFor(settings)) log.error(hint);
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
    setTimeout(() => process.exit(), EXIT_DEADLINE_MS).unref();
    await reloader?.stop();
    // Whoever waits for a reload hears how it ended, before the sockets close.
    setImmediate(() => stopping.abort());
    await daemon?.stop();
  }
}
