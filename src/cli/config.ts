import type { Command } from 'commander';
import { checkClassNames, usesClassNames } from '../config/class-names.js';
import { checkConfig, loadSettings } from '../config/load.js';
import { maskSettings } from '../config/secrets.js';
import { knownLabels } from '../models/labels.js';
import { type ConfigFlags, withConfigFlag } from './context.js';

async function check({ config }: ConfigFlags): Promise<void> {
  const settings = checkConfig(config, process.env);
  if (usesClassNames(settings)) {
    const labels = await knownLabels(settings.model, settings.state_dir);
    if (labels) checkClassNames(settings, labels);
    else console.error('The classes of zones, lines and masks will be checked when the model loads.');
  }
  console.log(`The config is valid. Cameras: ${Object.keys(settings.cameras).join(', ')}.`);
}

function print({ config }: ConfigFlags): void {
  const settings = loadSettings({ file: config, env: process.env, needsCameras: false });
  console.log(JSON.stringify(maskSettings(settings), null, 2));
}

export function addConfigCommand(program: Command): void {
  const config = program.command('config').description('check or print the settings');
  withConfigFlag(config.command('check')).description('report every fault in the config').action(check);
  withConfigFlag(config.command('print'))
    .description('print the effective settings as JSON, secrets masked')
    .action(print);
}
