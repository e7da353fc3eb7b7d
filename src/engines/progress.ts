import type { Log } from '../common/log/log.js';
import { describeDuration, monotonicMs } from '../common/time.js';
import type { Progress, Stage } from '../common/types/model.js';

const STAGE_NAMES = {
  waiting: 'waiting for another build',
  parsing: 'reading the model',
  optimising: 'choosing kernels',
  checking: 'checking it against the ONNX file',
  loading: 'loading it',
};

const LOG_INTERVAL_MS = 30_000;

export function describeProgress({ stage, elapsed_s, expected_s }: Progress): string {
  const expected = expected_s === null ? '' : ` of about ${describeDuration(expected_s)}`;
  return `${STAGE_NAMES[stage]}, ${describeDuration(elapsed_s)}${expected}`;
}

/** Tracks the stage of a build. It logs each new stage, and repeats it during a long one. */
export class BuildProgress {
  private running: { stage: Stage; sinceMs: number; timer: NodeJS.Timeout } | null = null;
  expectedS: number | null = null;

  constructor(
    private readonly name: string,
    private readonly log: Log,
  ) {}

  get current(): Progress | null {
    if (!this.running) return null;
    const elapsed_s = Math.round((monotonicMs() - this.running.sinceMs) / 1000);
    return { stage: this.running.stage, elapsed_s, expected_s: this.expectedS };
  }

  enter(stage: Stage): void {
    if (stage === this.running?.stage) return;
    if (this.running?.stage === 'waiting') this.stop();
    this.running ??= {
      stage,
      sinceMs: monotonicMs(),
      timer: setInterval(() => this.logProgress(), LOG_INTERVAL_MS).unref(),
    };
    this.running.stage = stage;
    this.logProgress();
  }

  stop(): void {
    clearInterval(this.running?.timer);
    this.running = null;
  }

  private logProgress(): void {
    const { current } = this;
    if (current) this.log.info(`engine for ${this.name}: ${describeProgress(current)}`);
  }
}
