import { renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { packagePath } from '../../dist/common/package.js';
import { scratchFolder } from './cli.js';

/**
 * A simulated GPU behind the tensorrt backend, which takes time and finds nothing. Use `model` as the model and
 * `env` as the environment. `behave` changes it from the next frame on.
 */
export function standInBackend(t, initial = {}) {
  const model = join(scratchFolder(t), 'stand-in.engine');
  writeFileSync(model, 'not a real engine');
  const behave = ({ networkMs = 2, idlePenaltyMs = 0, needsWholeWake = false, hangs = false, fails = false }) => {
    writeFileSync(`${model}.draft`, [networkMs, idlePenaltyMs, needsWholeWake, hangs, fails].map(Number).join(' '));
    renameSync(`${model}.draft`, `${model}.behaviour`);
  };
  behave(initial);
  return { model, env: { STEADYFRAME_MODULE_DIR: packagePath('build/test') }, behave };
}
