import { arch, release } from 'node:os';
import type { Command } from 'commander';
import { EXIT_BAD_CONFIG, EXIT_FAILURE } from '../../common/errors.js';
import { VERSION } from '../../common/package.js';
import { configFileOf, loadSettingsOrDefaults } from '../../config/load.js';
import { type ModelFlags, modelOverrides, withModelFlags } from '../context.js';
import { type Check, describeCheck, formatTotals } from './check.js';
import { runChecks } from './doctor.js';

interface DoctorFlags extends ModelFlags {
  json?: boolean;
}

async function doctor(flags: DoctorFlags): Promise<void> {
  const { env } = process;
  const config = loadSettingsOrDefaults({
    file: flags.config,
    env,
    needsCameras: true,
    overrides: modelOverrides(flags),
  });
  const system = `Linux ${release()} on ${arch()}`;
  const checks: Check[] = [];
  if (!flags.json) console.log(`steadyframe ${VERSION}, ${system}\n`);
  for await (const check of runChecks(config, configFileOf(flags.config, env), env)) {
    checks.push(check);
    if (!flags.json) console.log(describeCheck(check));
  }
  const ok = checks.every(({ result }) => result !== 'fail');
  const ending = flags.json
    ? JSON.stringify({ schema: 1, version: VERSION, system, ok, checks })
    : `\n${formatTotals(checks)}`;
  // A check that timed out may still be keeping the process alive.
  process.stdout.write(`${ending}\n`, () => process.exit(ok ? 0 : config.fault ? EXIT_BAD_CONFIG : EXIT_FAILURE));
}

export function addDoctorCommand(program: Command): void {
  withModelFlags(program.command('doctor'))
    .description('check the whole chain, and show the fix for each failure; safe to paste in public')
    .option('--json', 'print the checks as JSON')
    .action(doctor);
}
