import type { Command } from 'commander';
import { LOAD_LIMITS } from '../board/work-watch.js';
import { loadSettings } from '../config/load.js';
import { askWorker } from '../engine/ask.js';
import { blamingModel } from '../engine/foreground.js';
import { UserError } from '../errors.js';
import { locateModel } from '../model/catalogue.js';
import { isOnnxFile } from '../model/model-file.js';
import { type ModelFlags, modelOverrides, openContext, withModelFlags } from './context.js';
import { reportOnModel } from './inspect-report.js';
import type { Questions } from './inspect-worker.js';

async function inspect(given: string | undefined, flags: ModelFlags & { json?: boolean }): Promise<void> {
  const overrides = modelOverrides({ ...flags, model: given ?? flags.model });
  const settings = loadSettings({ file: flags.config, env: process.env, needsCameras: false, overrides });
  const { log } = openContext(settings);
  const { file } = await locateModel(settings.model.path, settings.state_dir, log);
  const ask = askWorker<Questions>('cli/inspect-worker.js', LOAD_LIMITS);
  const about = { file, settings: settings.model, json: flags.json === true };
  // An ONNX file is tried on the CPU, where no driver can hang.
  const { output, problem } = await (isOnnxFile(file)
    ? reportOnModel(about)
    : ask('inspect', about, { log }).catch(blamingModel(file)));
  if (output !== null) console.log(output);
  if (problem) throw new UserError(problem.message, problem.exitCode);
}

export function addModelCommand(program: Command): void {
  const model = program.command('model').description('look into a model file');
  withModelFlags(model.command('inspect'))
    .description('say what a model is, and how it will be fed and read')
    .argument('[file]', "a model file or a name from the catalogue (default: the config's model)")
    .option('--json', 'print the findings as JSON')
    .action(inspect);
}
