import type { Command } from 'commander';
import { loadSettings } from '../config/load.js';
import { runDaemon } from '../daemon/lifetime.js';
import { type ModelFlags, modelOverrides, openContext, withModelFlags } from './context.js';

async function run(flags: ModelFlags): Promise<void> {
  const settings = loadSettings({
    file: flags.config,
    env: process.env,
    needsCameras: true,
    overrides: modelOverrides(flags),
  });
  await runDaemon(openContext(settings));
}

export function addRunCommand(program: Command): void {
  withModelFlags(program.command('run')).description('run the daemon: cameras to MQTT').action(run);
}
