import type { Platform } from '../../board/platform.js';
import type { Log } from '../../common/log/log.js';
import type { Settings } from '../../config/settings.js';
import type { BuildRequest } from '../../engines/build-request.js';
import type { BenchReport } from '../bench/report.js';
import type { Outcome } from '../doctor/check.js';
import type { Clocks } from './clocks.js';

export interface GapPlan {
  gapsMs: number[];
  /** For each remedy, and for trtexec, at each gap. */
  seconds: number;
}

export interface BuiltEngine {
  buildRequest: BuildRequest;
  file: string;
  trtexec: string;
}

/** What the steps share. */
export interface Run {
  settings: Settings;
  env: NodeJS.ProcessEnv;
  platform: Platform;
  plan: GapPlan;
  /** A folder that is removed at the end. */
  tempFolder: string;
  clocks: Clocks;
  /** Set by the step that builds it. */
  engine: BuiltEngine | null;
  /** The last benchmark, which the next trtexec step is compared with. */
  bench: BenchReport | null;
}

export interface StepContext {
  run: Run;
  /** Its last lines go into the report. */
  log: Log;
  /** Aborts at the deadline, and on Ctrl-C. */
  signal: AbortSignal;
  /** Adds readings to the step's evidence. They are kept even if the step then throws. */
  note(evidence: Record<string, unknown>): void;
}

export interface Step {
  name: string;
  deadlineMs: number;
  /** It runs even after Ctrl-C. */
  always?: boolean;
  run(context: StepContext): Promise<Outcome>;
}

export const REPORT_BUG = 'attach the report to a bug';
export const NO_ENGINE = 'there is no engine';
