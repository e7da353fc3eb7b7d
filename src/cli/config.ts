import type { Command } from 'commander';
import { loadSettings } from '../config/load.js';
import { maskSettings } from '../config/secrets.js';
import { readAccess } from '../mqtt/access.js';
import { type ConfigFlags, withConfigFlag } from './context.js';

function check({ config }: ConfigFlags): void {
  const settings = loadSettings({ file: config, env: process.env, needsCameras: true });
  // The password and TLS files are part of the config, and `run` would refuse them too.
  readAccess(settings.mqtt);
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
