import { fsyncSync, ftruncateSync, openSync, writeSync } from 'node:fs';
import { arch, release } from 'node:os';
import { resolve } from 'node:path';
import { describeBoard, type Platform } from '../../board/platform.js';
import { codeOf, UserError } from '../../common/errors.js';
import { VERSION } from '../../common/package.js';
import { joinParts } from '../../common/text.js';
import type { Settings } from '../../config/settings.js';
import { anonymiser } from '../doctor/anonymise.js';
import { describeCheck, formatTotals } from '../doctor/check.js';
import type { StepReport } from './run-step.js';

/** `incomplete`: nothing failed, but a step was skipped. */
export type Verdict = 'passed' | 'failed' | 'incomplete';

/** The shape of the report file, and of `selftest --json`. */
export interface Report {
  schema: 1;
  version: string;
  time: string;
  system: string;
  verdict: Verdict;
  steps: StepReport[];
}

const NAME_WIDTH = 17;
const VERDICT_LABELS: Record<Verdict, string> = {
  passed: 'PASSED',
  failed: 'FAILED',
  incomplete: 'INCOMPLETE: what was skipped is untested',
};

function verdictOf(steps: StepReport[]): Verdict {
  if (steps.some(({ result }) => result === 'fail')) return 'failed';
  return steps.some(({ result }) => result === 'skip') ? 'incomplete' : 'passed';
}

/** Returns a function that builds anonymised reports. */
export function reporter(settings: Settings, platform: Platform): (steps: StepReport[]) => Report {
  const anonymise = anonymiser(settings);
  const safe = <T>(value: T): T =>
    JSON.parse(JSON.stringify(value, (_, part) => (typeof part === 'string' ? anonymise(part) : part)));
  const time = new Date().toISOString();
  const system = joinParts(
    platform.kind === 'jetson' ? describeBoard(platform) : 'not a Jetson',
    platform.l4t && `L4T ${platform.l4t}`,
    `Linux ${release()} on ${arch()}`,
    `Node.js ${process.versions.node}`,
  );
  return (steps) => ({
    schema: 1,
    version: VERSION,
    time,
    system: safe(system),
    verdict: verdictOf(steps),
    // Names and results are not anonymised, because a password may be any word, such as "pass".
    steps: steps.map(({ name, result, ...details }) => ({ name, result, ...safe(details) })),
  });
}

export function asText({ version, system, verdict, steps }: Report): string {
  return [
    `steadyframe ${version}, ${system}`,
    '',
    ...steps.map((step) => describeCheck(step, NAME_WIDTH)),
    '',
    `${formatTotals(steps)} ${VERDICT_LABELS[verdict]}.`,
  ].join('\n');
}

function defaultName(): string {
  return `steadyframe-selftest-${new Date().toISOString().replace(/[-:]|\.\d+/g, '')}.json`;
}

/**
 * A new file, rewritten after each step. It is created exclusively and kept open, so that root never follows a planted
 * symlink.
 */
export class ReportFile {
  readonly path: string;
  /** Whether it holds the last report. */
  isSaved = false;
  private descriptor: number | undefined;

  constructor(path = defaultName()) {
    this.path = resolve(path);
  }

  save(report: Report): void {
    const bytes = Buffer.from(`${JSON.stringify(report, null, 2)}\n`);
    this.isSaved = false;
    try {
      this.descriptor ??= openSync(this.path, 'wx');
      for (let at = 0; at < bytes.length; ) at += writeSync(this.descriptor, bytes, at, bytes.length - at, at);
      ftruncateSync(this.descriptor, bytes.length);
      fsyncSync(this.descriptor);
    } catch (error) {
      const fault = codeOf(error) === 'EEXIST' ? 'is there already' : `cannot be written (${codeOf(error)})`;
      throw new UserError('bad_usage', `the report ${this.path} ${fault}`, 'name another with --report');
    }
    this.isSaved = true;
  }
}
