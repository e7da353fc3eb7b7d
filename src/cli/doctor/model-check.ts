import { existsSync } from 'node:fs';
import { joinParts } from '../../common/text.js';
import type { Backend, ModelInfo } from '../../common/types/model.js';
import { findUnknownClasses } from '../../config/class-names.js';
import { modelLocation } from '../../models/catalogue.js';
import { hashModel } from '../../models/model-file.js';
import { fingerprintsOf } from '../../outputs/status-socket/protocol.js';
import { failWith, NO_CONFIG, type Outcome, pass, type Subject, stateDirOf, warn } from './check.js';
import { engineLackOf, lookForEngine } from './engine-check.js';
import { runTrial } from './trial.js';

export const MODEL_TIMEOUT_MS = 120_000;

function describe({ name, family, input_size }: ModelInfo, device: string | null, backend: Backend | null): string {
  return `${name} (${joinParts(family, input_size)}) runs on ${device} through ${backend}`;
}

function passUnless(lack: Outcome | null | undefined, detail: string): Outcome {
  return lack ? { ...lack, detail: `${detail}; ${lack.detail}` } : pass(detail);
}

/** A second copy would slow the daemon's, and may not fit beside it. */
async function asDaemonRunsIt({ daemon, hasConfig, settings }: Subject, file: string): Promise<Outcome | null> {
  const health = daemon?.health;
  if (!health?.model || health.vision.pid === null) return null;
  if (hasConfig) {
    if (daemon?.fingerprints.model !== fingerprintsOf(settings).model) return null;
    // The file may be closed to this user, but one that is gone or replaced matters at the next start.
    const sha256 = await hashModel(file).catch(() => null);
    const isClosed = sha256 === null && daemon.uid !== process.geteuid?.() && process.geteuid?.() !== 0;
    if (sha256 !== health.model.sha256 && !isClosed) return null;
  }
  return passUnless(
    engineLackOf(health.engine),
    `${describe(health.model, health.vision.runs_on, health.backend)}, says the daemon`,
  );
}

export async function checkModel(subject: Subject): Promise<Outcome> {
  const { settings, hasConfig } = subject;
  const stateDir = stateDirOf(subject);
  const { download, ...model } = modelLocation(settings.model.path, stateDir);
  const running = await asDaemonRunsIt(subject, model.file);
  if (running || !hasConfig) return running ?? NO_CONFIG;
  if (download && !existsSync(model.file)) {
    return warn(
      `${model.name} has not been downloaded, so it was not tried`,
      `the daemon downloads it when it starts; with no internet, copy ${download.url} to ${model.file}`,
    );
  }
  const { engine, lack, needsEngine } = await lookForEngine(subject, model);
  if (lack && needsEngine) return lack;
  const { ready, failure } = await runTrial(
    { model, modelSettings: settings.model, engine, cameras: {}, stateDir },
    MODEL_TIMEOUT_MS,
  );
  if (!ready) return failWith(failure ?? '', 'copy or export the model again; an engine must be built on this device');
  const [classFault] = findUnknownClasses(settings.cameras, settings.model.classes, ready.labels);
  if (classFault) return failWith(classFault, 'name a class that the model has');
  return passUnless(
    lack,
    `${describe(ready.model, ready.device, ready.backend)}, ${ready.frameMs.toFixed(1)} ms a frame`,
  );
}
