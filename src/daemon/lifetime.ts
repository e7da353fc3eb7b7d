import { keepHeapSmall } from '../common/heap.js';
import { VERSION } from '../common/package.js';
import type { Settings } from '../config/settings.js';
import { servedFolder } from '../outputs/status-socket/address.js';
import { daemonStatus } from '../outputs/status-socket/protocol.js';
import { serveStatus } from '../outputs/status-socket/server.js';
import { connectToSystemd } from '../outputs/systemd/systemd.js';
import { createDaemon, type Daemon, type DaemonOptions } from './daemon.js';

export interface RunOptions extends Omit<DaemonOptions, 'load' | 'systemd' | 'onFatal'> {
  /** Where the settings came from. Without it the daemon cannot be reloaded. */
  config?: { file: string; load(): Settings };
}

/** Whatever still holds the process then, such as a child that cannot be killed, is left behind. */
const EXIT_DEADLINE_MS = 4000;

/** Runs the daemon until a signal comes, `finished` settles, or the model proves unusable. */
export async function runDaemon(options: RunOptions, finished: Promise<void> = new Promise(() => {})): Promise<void> {
  keepHeapSmall();
  const { settings, log, redactor, config } = options;
  const systemd = connectToSystemd(process.env, log, redactor);
  const sockets = new AbortController();
  let daemon: Daemon | undefined;
  try {
    await new Promise<void>((stop, onFatal) => {
      for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, () => stop());
      finished.then(stop, onFatal);
      daemon = createDaemon({ ...options, load: config?.load ?? (() => settings), systemd, onFatal });
      serveSockets(daemon, options, sockets.signal);
      daemon.start();
      systemd?.ready();
      log.info(`steadyframe ${VERSION} publishes under ${settings.mqtt.topic_prefix}/${settings.device_id}/`);
    });
    log.info('stopping');
    systemd?.stopping();
  } catch (error) {
    systemd?.stopping(error);
    throw error;
  } finally {
    setTimeout(() => process.exit(), EXIT_DEADLINE_MS).unref();
    await daemon?.reloader.stop();
    // A client that waits for a reload gets its outcome before the sockets close.
    setImmediate(() => sockets.abort());
    await daemon?.stop();
  }
}

function serveSockets(daemon: Daemon, { settings, log, config }: RunOptions, stop: AbortSignal): void {
  const served = { folder: servedFolder(settings, process.env), log };
  const status = () => daemonStatus(daemon.settings(), daemon.health(), daemon.cameraProblems());
  void serveStatus(stop, { ...served, handlers: { status } });
  if (!config) return;
  const handlers = { config_file: () => config.file, reload: () => daemon.reloader.reload() };
  void serveStatus(stop, { ...served, handlers, isPrivate: true });
  process.on('SIGHUP', () => void daemon.reloader.reload());
}
