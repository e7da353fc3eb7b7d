import { Command, CommanderError } from 'commander';
import { EXIT_FAILURE, EXIT_USAGE, UserError } from '../errors.js';
import { Redactor } from '../log/redactor.js';
import { VERSION } from '../package.js';
import { addBenchCommand } from './bench.js';
import { addClocksCommand } from './clocks.js';
import { addConfigCommand } from './config.js';
import { addDemoCommand } from './demo.js';
import { addDetectCommand } from './detect.js';
import { addDoctorCommand } from './doctor.js';
import { addEngineCommand } from './engine.js';
import { addModelCommand } from './model.js';
import { addReloadCommand } from './reload.js';
import { addRunCommand } from './run.js';
import { addStatusCommand } from './status.js';
import { addTegrastatsCommand } from './tegrastats.js';

const program = new Command('steadyframe')
  .description('Cameras in, detections out on MQTT, at the same latency on every frame.')
  .version(VERSION)
  .showHelpAfterError('(add --help for usage)')
  .exitOverride();
addRunCommand(program);
addDemoCommand(program);
addDetectCommand(program);
addModelCommand(program);
addBenchCommand(program);
addStatusCommand(program);
addReloadCommand(program);
addDoctorCommand(program);
addClocksCommand(program);
addEngineCommand(program);
addTegrastatsCommand(program);
addConfigCommand(program);

function exitCodeFor(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : EXIT_USAGE;
  const text = error instanceof UserError ? error.message : `unexpected failure: ${(error as Error).stack ?? error}`;
  process.stderr.write(`steadyframe: ${new Redactor().redact(text)}\n`);
  return error instanceof UserError ? error.exitCode : EXIT_FAILURE;
}

// A reader such as `head` that has seen enough is no failure.
process.stdout.on('error', (error: NodeJS.ErrnoException) =>
  process.exit(error.code === 'EPIPE' ? 0 : exitCodeFor(error)),
);

try {
  await program.parseAsync();
} catch (error) {
  process.exitCode = exitCodeFor(error);
}
