import { arch, release } from 'node:os';
import { describeBoard, type Platform } from '../../board/platform.js';
import { VERSION } from '../../common/package.js';
import { joinParts } from '../../common/text.js';
import type { Settings } from '../../config/settings.js';
import { anonymiser } from '../doctor/anonymise.js';
import { describeCheck, tally } from '../doctor/present.js';
import type { StepReport } from './perform.js';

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
const CLOSING_WORDS: Record<Verdict, string> = {
  passed: 'PASSED',
  failed: 'FAILED',
  incomplete: 'INCOMPLETE: what was skipped is untested',
};

function verdictOf(steps: StepReport[]): Verdict {
  if (steps.some(({ result }) => result === 'fail')) return 'failed';
  return steps.some(({ result }) => result === 'skip') ? 'incomplete' : 'passed';
}

/** Makes reports that are fit for a public post. */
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
    // A password may be any word, such as "pass".
    steps: steps.map(({ name, result, ...said }) => ({ name, result, ...safe(said) })),
  });
}

export function asText({ version, system, verdict, steps }: Report): string {
  return [
    `steadyframe ${version}, ${system}`,
    '',
    ...steps.map((step) => describeCheck(step, NAME_WIDTH)),
    '',
    `${tally(steps)} ${CLOSING_WORDS[verdict]}.`,
  ].join('\n');
}
