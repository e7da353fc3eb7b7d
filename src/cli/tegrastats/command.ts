import { once } from 'node:events';
import { statSync, writeFileSync } from 'node:fs';
import { basename } from 'node:path';
import type { Command } from 'commander';
import { messageOf, UserError } from '../../common/errors.js';
import { chartOf } from './chart.js';
import { LogFile } from './log-file.js';
import { describeSummary } from './report.js';
import { LogSummary } from './summary.js';

interface TegrastatsFlags {
  json?: boolean;
  svg?: string;
}

function isSameFile(first: string, second: string): boolean {
  const [a, b] = [first, second].map((path) => statSync(path, { throwIfNoEntry: false }));
  return a !== undefined && a.dev === b?.dev && a.ino === b.ino;
}

function writeChart(summary: LogSummary, file: string, svg: string): void {
  try {
    if (isSameFile(file, svg)) throw new Error('it is the log');
    writeFileSync(svg, chartOf(summary, file === '-' ? 'tegrastats' : basename(file)));
  } catch (error) {
    throw new UserError('failed', `--svg: ${svg} cannot be written (${messageOf(error)})`, 'choose another file');
  }
}

async function summarise(file: string, { json, svg }: TegrastatsFlags): Promise<void> {
  const log = new LogFile(file);
  const summary = new LogSummary();
  for await (const samples of log.batches()) {
    for (const sample of samples) summary.add(sample);
    if (!json) continue;
    const lines = samples.map(({ board }) => `${JSON.stringify(board)}\n`);
    if (!process.stdout.write(lines.join(''))) await once(process.stdout, 'drain');
  }
  const { unreadableLines, firstUnreadableLine } = log;
  const unreadable = `${unreadableLines} unreadable ${unreadableLines === 1 ? 'line' : 'lines'}`;
  if (summary.samples === 0) {
    const content = unreadableLines > 0 ? `has ${unreadable} and no tegrastats output` : 'is empty';
    throw new UserError('failed', `${file} ${content}`, 'record a log with `sudo tegrastats --logfile FILE`');
  }
  if (unreadableLines > 0) console.error(`steadyframe: skipped ${unreadable}, starting at line ${firstUnreadableLine}`);
  if (!json) console.log(describeSummary(summary));
  if (svg !== undefined) writeChart(summary, file, svg);
}

export function addTegrastatsCommand(program: Command): void {
  program
    .command('tegrastats')
    .description('summarise a saved tegrastats log: ranges, time at low clocks, heat and likely trouble')
    .argument('<file>', 'the log, or - for stdin')
    .option('--json', 'print each sample on a line instead, shaped as "board" in the health message')
    .option('--svg <file>', 'also write a chart there')
    .action(summarise);
}
