import { createWriteStream } from 'node:fs';
import { EXIT_FAILURE } from '../common/errors.js';
import { NO_LOG } from '../common/log/log.js';
import { loadSettings } from '../config/load.js';
import { buildInForeground } from '../engines/foreground.js';
import { locateModel } from '../models/catalogue.js';
import { loadAddon } from '../vision/addon.js';
import { type Detector, openDetector } from '../vision/detector/detector.js';
import { type Context, type ModelFlags, modelOverrides, openContext } from './context.js';

export interface LocalDetector extends Context {
  detector: Detector;
  /** Writes to stdout, which native libraries no longer reach, and waits for a slow reader. */
  print(text: string): Promise<void>;
}

/** Runs the model in this process, for the commands that somebody watches and can interrupt. */
export async function withLocalDetector(
  flags: ModelFlags,
  { anyNetwork }: { anyNetwork: boolean },
  use: (local: LocalDetector) => Promise<void>,
): Promise<void> {
  const settings = loadSettings({
    file: flags.config,
    env: process.env,
    needsCameras: false,
    overrides: modelOverrides(flags),
  });
  const context = openContext(settings);
  const { log } = context;
  const addon = loadAddon();
  const stdout = createWriteStream('', { fd: addon.takeStdout() });
  const print = (text: string): Promise<void> => new Promise((resolve) => stdout.write(`${text}\n`, () => resolve()));
  const abort = (message: string): void => {
    log.error(message);
    process.exit(EXIT_FAILURE);
  };
  stdout.on('error', (error: NodeJS.ErrnoException) =>
    error.code === 'EPIPE' ? process.exit(0) : abort(error.message),
  );

  const model = await locateModel(settings.model.path, settings.state_dir, log);
  const options = { addon, model, settings: settings.model, log, onFailure: abort, anyNetwork };
  const engine = await buildInForeground(model, settings, log, async () => {
    const trial = await openDetector({ ...options, log: NO_LOG });
    trial.loop.stop();
    await trial.release();
  });
  const detector = await openDetector({ ...options, engine });
  try {
    await use({ ...context, detector, print });
  } finally {
    detector.loop.stop();
  }
}
