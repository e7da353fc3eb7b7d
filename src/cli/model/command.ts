import type { Command } from 'commander';
import { UserError } from '../../common/errors.js';
import { LOAD_LIMITS } from '../../common/subprocess/hang-detector.js';
import { workerClient } from '../../common/subprocess/worker-client.js';
import { loadSettings } from '../../config/load.js';
import { explainWorkerCrash } from '../../engines/foreground.js';
import { locateModel } from '../../models/catalogue.js';
import { isOnnxFile } from '../../models/model-file.js';
import { type ModelFlags, modelOverrides, openContext, withModelFlags } from '../context.js';
import { reportOnModel } from './report.js';
import type { Questions } from './worker.js';

async function inspect(given: string | undefined, flags: ModelFlags & { json?: boolean }): Promise<void> {
  const overrides = modelOverrides({ ...flags, model: given ?? flags.model });
  const settings = loadSettings({ file: flags.config, env: process.env, needsCameras: false, overrides });
  const { log } = openContext(settings);
  const { file } = await locateModel(settings.model.path, settings.state_dir, log);
  const ask = workerClient<Questions>('cli/model/worker.js', LOAD_LIMITS);
  const about = { file, settings: settings.model, json: flags.json === true };
  // An ONNX file is tried on the CPU, where no driver can hang.
  const { output, problem } = await (isOnnxFile(file)
    ? reportOnModel(about)
    : ask('inspect', about, { log }).catch(explainWorkerCrash(file)));
  if (output !== null) console.log(output);
  if (problem) throw UserError.from(problem);
}

export function addModelCommand(program: Command): void {
  const model = program.command('model').description('look into a model file');
  withModelFlags(model.command('inspect'))
    .description('say what a model is, and how it will be fed and read')
    .argument('[file]', "a model file or a name from the catalogue (default: the config's model)")
    .option('--json', 'print the findings as JSON')
    .action(inspect);
}
