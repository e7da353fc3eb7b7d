import type { Command } from 'commander';
import { EXIT_FAILURE, UserError } from '../../common/errors.js';
import { withStopSignal } from '../../common/stop-signals.js';
import { loadModelSettings, type ModelFlags, openContext, withGapFlags, withModelFlags } from '../context.js';
import { asText, type Report, ReportFile } from './report.js';
import { runSelftest } from './selftest.js';
import type { GapPlan } from './step.js';

interface SelftestFlags extends ModelFlags, GapPlan {
  report?: string;
  json?: boolean;
}

async function selftest(flags: SelftestFlags): Promise<void> {
  const { env } = process;
  if (![undefined, 'auto', 'tensorrt'].includes(flags.backend)) {
    throw new UserError('bad_usage', 'the self-test covers only the tensorrt backend', 'leave --backend out');
  }
  const settings = loadModelSettings(flags);
  const { log } = openContext(settings);
  const file = new ReportFile(flags.report);
  const plan = { gapsMs: flags.gapsMs, seconds: flags.seconds };

  const [report, signal] = await withStopSignal(
    async (stop): Promise<[Report, NodeJS.Signals | undefined]> => [
      await runSelftest({ settings, env, plan, log, stop, onReport: (report) => file.save(report) }),
      stop.reason,
    ],
  );
  if (file.isSaved) log.info(`the report is in ${file.path}, and is safe to attach to a bug`);
  // Printed last, because a closed pipe ends this process. The exit is explicit, as a step that timed out may keep it
  // alive.
  process.stdout.write(`${flags.json ? JSON.stringify(report) : asText(report)}\n`, () => {
    if (signal) process.kill(process.pid, signal);
    process.exit(report.verdict === 'passed' && file.isSaved ? 0 : EXIT_FAILURE);
  });
}

export function addSelftestCommand(program: Command): void {
  withGapFlags(withModelFlags(program.command('selftest')))
    .description('the acceptance run for a Jetson, as root: engine, zero-copy, telemetry, clocks and latency')
    .option('--report <file>', 'where the report goes (default: steadyframe-selftest-TIME.json)')
    .option('--json', 'print the report as JSON')
    .action(selftest);
}
