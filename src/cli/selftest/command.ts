import type { Command } from 'commander';
import { EXIT_FAILURE, UserError } from '../../common/errors.js';
import { withStopSignal } from '../../common/stop-signals.js';
import { loadSettings } from '../../config/load.js';
import { type ModelFlags, modelOverrides, openContext, withGapFlags, withModelFlags } from '../context.js';
import { asText, type Report } from './report.js';
import { ReportFile } from './report-file.js';
import { runSelftest } from './selftest.js';
import type { GapPlan } from './step.js';

interface SelftestFlags extends ModelFlags, GapPlan {
  report?: string;
  json?: boolean;
}

async function selftest(flags: SelftestFlags): Promise<void> {
  const { env } = process;
  if (![undefined, 'auto', 'tensorrt'].includes(flags.backend)) {
    throw new UserError('bad_usage', 'the self-test is of the tensorrt back end', 'leave --backend out');
  }
  const settings = loadSettings({ file: flags.config, env, needsCameras: false, overrides: modelOverrides(flags) });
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
  // Not before now, as a reader that has gone ends this process. A step that is overdue may still be holding it.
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
