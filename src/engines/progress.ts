import type { Log } from '../common/log/log.js';
import { describeDuration, monotonicMs } from '../common/time.js';
import type { Progress, Stage } from '../common/types/model.js';

const WORDS = {
  waiting: 'waiting for another build',
  parsing: 'reading the model',
  optimising: 'choosing kernels',
  checking: 'checking it against the ONNX file',
  loading: 'loading it',
};

const LOG_EVERY_MS = 30_000;

export function describeProgress({ stage, elapsed_s, expected_s }: Progress): string {
  const expected = expected_s === null ? '' : ` of about ${describeDuration(expected_s)}`;
  return `${WORDS[stage]}, ${describeDuration(elapsed_s)}${expected}`;
}

/** Logs each stage of a build, and a sign of life during a long one. */
export class ProgressClock {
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
    this.running ??= { stage, sinceMs: monotonicMs(), timer: setInterval(() => this.tell(), LOG_EVERY_MS).unref() };
    this.running.stage = stage;
    this.tell();
  }

  stop(): void {
    clearInterval(this.running?.timer);
    this.running = null;
  }

  private tell(): void {
    const { current } = this;
    if (current) this.log.info(`engine for ${this.name}: ${describeProgress(current)}`);
  }
}
