import { resolve } from 'node:path';
import type { Command } from 'commander';
import { configFileOf, loadSettings } from '../config/load.js';
import type { Settings } from '../config/settings.js';
import { runDaemon } from '../daemon/lifetime.js';
import { refuseSecondDaemon } from '../daemon/single-instance.js';
import { type ModelFlags, modelOverrides, openContext, withModelFlags } from './context.js';

async function run(flags: ModelFlags): Promise<void> {
  const { env } = process;
  const load = (): Settings =>
    loadSettings({ file: flags.config, env, needsCameras: true, overrides: modelOverrides(flags) });
  const settings = load();
  await refuseSecondDaemon(settings, env);
  await runDaemon({ ...openContext(settings), config: { file: resolve(configFileOf(flags.config, env)), load } });
}

export function addRunCommand(program: Command): void {
  withModelFlags(program.command('run')).description('run the daemon: cameras to MQTT').action(run);
}
