import { existsSync } from 'node:fs';
import type { Command } from 'commander';
import { UserError } from '../common/errors.js';
import { labelledLines, printable, type Row } from '../common/text.js';
import { describeDuration } from '../common/time.js';
import { loadSettings } from '../config/load.js';
import { describeGpu, describePrecision } from '../engines/build-options.js';
import { EngineCache, type EngineRecord } from '../engines/cache.js';
import { wantsEngine } from '../engines/engine-source.js';
import { withBuilder } from '../engines/foreground.js';
import { failureIn } from '../engines/look-up.js';
import { asOwner, commandHome, serviceStateDir } from '../engines/owner.js';
import { locateModel } from '../models/catalogue.js';
import { isBuilt, notBuilt } from '../vision/networks/gpu-modules.js';
import {
  type Context,
  type ModelFlags,
  modelOverrides,
  openContext,
  withConfigFlag,
  withModelFlags,
} from './context.js';

interface EngineFlags extends ModelFlags {
  force?: boolean;
  json?: boolean;
}

function open(flags: EngineFlags): Context {
  const overrides = modelOverrides({ ...flags, backend: flags.backend ?? 'tensorrt' });
  const context = openContext(loadSettings({ file: flags.config, env: process.env, needsCameras: false, overrides }));
  const service = serviceStateDir(context.settings);
  if (existsSync(service) && commandHome(context.settings, process.env).stateDir !== service) {
    context.log.info(`these are not the service's engines, which are in ${service}; use sudo for those`);
  }
  return context;
}

function recordAsJson(cache: EngineCache, record: EngineRecord): object {
  const { name, recipe, engine } = record;
  const failure = failureIn(record);
  return {
    model: name,
    model_sha256: recipe.modelSha256,
    state: engine ? 'ready' : failure ? 'failed' : 'unfinished',
    file: engine ? cache.enginePath(recipe) : null,
    bytes: engine?.bytes ?? null,
    precision: engine?.precision ?? recipe.precision,
    shapes: recipe.shapes || null,
    tensorrt: recipe.gpu.libraryVersion,
    gpu: recipe.gpu.name,
    compute_capability: recipe.gpu.capability,
    multiprocessors: recipe.gpu.multiprocessors,
    built: engine?.builtAt ?? null,
    build_s: engine?.buildS ?? null,
    notes: engine?.notes ?? [],
    error: failure && `${failure.cause}; ${failure.remedy}`,
  };
}

function asText(cache: EngineCache, record: EngineRecord): string {
  const { name, recipe, engine } = record;
  const failure = failureIn(record);
  const lines = labelledLines([
    ['Model', `${name} (SHA-256 ${recipe.modelSha256.slice(0, 12)})`],
    ['Engine', engine ? `${cache.enginePath(recipe)}, ${(engine.bytes / 1e6).toFixed(1)} MB` : 'none'],
    ['Precision', describePrecision(engine?.precision ?? recipe.precision)],
    ['Inputs', recipe.shapes],
    ['For', `TensorRT ${recipe.gpu.libraryVersion} on ${describeGpu(recipe.gpu)}`],
    [
      'Built',
      engine ? `${engine.builtAt}, in ${describeDuration(engine.buildS)}` : !failure && 'under way, or cut short',
    ],
    ...(engine?.notes ?? []).map((note): Row => ['Note', note]),
    ['Failed', failure && `${failure.cause}; ${failure.remedy}`],
  ]);
  return lines.map(printable).join('\n');
}

async function build(given: string | undefined, flags: EngineFlags): Promise<void> {
  const { settings, log } = open({ ...flags, model: given ?? flags.model });
  if (!isBuilt('tensorrt')) throw notBuilt('tensorrt');
  const { stateDir, owner } = commandHome(settings, process.env);
  const model = await asOwner(owner, () => locateModel(settings.model.path, stateDir, log));
  if (!wantsEngine(model, settings.model)) {
    throw new UserError(
      'failed',
      `engines are built from .onnx files for the tensorrt back end`,
      `give such a file, and no other --backend`,
    );
  }

  const report = await withBuilder(model, settings, log, async (builder) => {
    const { file, notes } = await builder.obtain({ retry: () => true, force: flags.force });
    if (builder.reason === null) log.info('the engine is built already; --force builds it again');
    for (const note of notes) log.warn(note);
    const { cache, order } = builder.options;
    const record = flags.json && (await cache.read(order.recipe));
    return record ? JSON.stringify(recordAsJson(cache, record)) : file;
  });
  console.log(report);
}

async function list(flags: EngineFlags): Promise<void> {
  const { settings, log } = open(flags);
  const cache = new EngineCache(commandHome(settings, process.env));
  const records = await cache.records();
  if (records.length === 0) log.info(`there are no engines in ${cache.folder}`);
  else if (flags.json) console.log(records.map((record) => JSON.stringify(recordAsJson(cache, record))).join('\n'));
  else console.log(records.map((record) => asText(cache, record)).join('\n\n'));
}

export function addEngineCommand(program: Command): void {
  const engine = program.command('engine').description('build and list TensorRT engines ahead of time');
  withModelFlags(engine.command('build'))
    .description("build and check the engine for an ONNX model, and print its path; with sudo, the service's")
    .argument('[model]', 'the same as --model')
    .option('--force', 'build it even if there is one')
    .option('--json', 'print what `engine list --json` would')
    .action(build);
  withConfigFlag(engine.command('list'))
    .description('list the engines and the builds that failed, the last used first')
    .option('--json', 'print a line of JSON for each')
    .action(list);
}
