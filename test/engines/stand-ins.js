import { chmodSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { packagePath } from '../../dist/common/package.js';
import { defaultSettings } from '../../dist/config/load.js';
import { referenceRun } from '../../dist/engines/check.js';
import { readOnnxFile } from '../../dist/models/onnx-metadata.js';
import { encodeTensor } from '../../dist/models/tensor-values.js';
import { colourMeter } from '../models/small-models.js';
import { runCli, scratchFolder, startCli } from '../support/cli.js';

export const ORIN = '10.3.0 8.7 8 Orin';

/** The model's inputs and outputs for the check image, which a stand-in engine then repeats. */
export async function referenceFor(file, model = {}) {
  const settings = defaultSettings({ env: {}, overrides: { model } }).model;
  const { inputs, outputs } = await referenceRun({ model: { name: 'reference', file }, settings });
  return {
    inputs: inputs.map(({ values, ...tensor }) => tensor),
    inputSum: encodeTensor(inputs[0], (index) => inputs[0].values[index]).reduce((sum, byte) => sum + byte, 0),
    outputs: outputs.map((output) => ({ ...output, values: [...output.values] })),
    isDynamic: (await readOnnxFile(file)).inputs.some(({ shape }) => shape.includes(-1)),
  };
}

/**
 * A device with a stand-in TensorRT: trtexec where JetPack puts it, and the stand-in module. `builds` says how each
 * build turns out, the last for all further ones; test/engines/trtexec.js and plan.js list the values.
 */
export async function standInTensorRt(t, { gpu = ORIN, onnx = colourMeter(), settings, ...script } = {}) {
  const folder = scratchFolder(t);
  const [model, stateDir, bin] = ['meter.onnx', 'state', 'usr/src/tensorrt/bin'].map((name) => join(folder, name));
  const trtexec = join(bin, 'trtexec');
  chmodSync(folder, 0o755);
  mkdirSync(bin, { recursive: true });
  const program = `exec '${process.execPath}' '${packagePath('test/engines/trtexec.js')}' "$@"`;
  writeFileSync(trtexec, `#!/bin/sh\n${program}\n`, { mode: 0o755 });
  writeFileSync(model, onnx);
  writeFileSync(join(folder, 'calls'), '');

  const env = {
    STEADYFRAME_MODULE_DIR: packagePath('build/test'),
    STEADYFRAME_PLATFORM__ROOT: folder,
    STEADYFRAME_STATE_DIR: stateDir,
    STEADYFRAME_MODEL__PATH: model,
    STAND_IN_TRTEXEC: folder,
    STAND_IN_GPU: gpu,
  };
  const state = { builds: ['right'], reference: script.reference ?? (await referenceFor(model, settings)) };
  const rescript = (changes) =>
    writeFileSync(join(folder, 'script.json'), JSON.stringify(Object.assign(state, changes)));
  rescript(script);
  const cache = join(stateDir, 'engines');
  return {
    folder,
    model,
    stateDir,
    cache,
    trtexec,
    env,
    reference: state.reference,
    rescript,
    cached: (ending) => readdirSync(cache).flatMap((name) => (name.endsWith(ending) ? join(cache, name) : [])),
    /** The builds so far: `pid`, `flags`, and the `timings` that each was given. */
    calls: () => readFileSync(join(folder, 'calls'), 'utf8').split('\n').filter(Boolean).map(JSON.parse),
    /** Keeps builds in the middle until `release`. */
    hold: () => writeFileSync(join(folder, 'hold'), ''),
    release: () => rmSync(join(folder, 'hold')),
    run: (args, more) => runCli(t, args, { ...env, ...more }),
    start: (args, more) => startCli(t, args, { ...env, ...more }),
  };
}

/** A zombie counts as gone: in a container nothing may be there to reap it. */
export function isGone(pid) {
  try {
    return /^State:\s+Z/m.test(readFileSync(`/proc/${pid}/status`, 'utf8'));
  } catch {
    return true;
  }
}
