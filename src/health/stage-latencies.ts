import { round } from '../common/statistics.js';
import type { StageLatency } from '../common/types/detections.js';
import type { Health, LatencyHealth } from '../common/types/health.js';
import { type Baseline, isProvisional } from './baseline.js';
import { LatencyWindow } from './latency-window.js';
import { mean } from './sample.js';

/** A histogram for the whole frame and one for each stage. */
export class StageLatencies {
  // A third figure takes eight times the memory.
  private readonly windows: Record<keyof StageLatency, LatencyWindow> = {
    total: new LatencyWindow(3),
    queue: new LatencyWindow(2),
    pre: new LatencyWindow(2),
    infer: new LatencyWindow(2),
    post: new LatencyWindow(2),
  };
  private readonly stages = Object.keys(this.windows) as (keyof StageLatency)[];

  record(latency: StageLatency, nowMs: number): void {
    for (const stage of this.stages) this.windows[stage].record(latency[stage], nowMs);
  }

  /** `baselines` are those of the streaming cameras. */
  health(baselines: Baseline[], nowMs: number): Pick<Health, 'latency_ms' | 'stages_ms' | 'baseline_provisional'> {
    const known = baselines.length > 0;
    const of = (stage: keyof StageLatency): LatencyHealth => ({
      baseline: known ? round(mean(baselines.map(({ ms }) => ms[stage])), 3) : null,
      ...this.windows[stage].percentiles(nowMs),
    });
    return {
      latency_ms: of('total'),
      stages_ms: { queue: of('queue'), pre: of('pre'), infer: of('infer'), post: of('post') },
      baseline_provisional: known ? baselines.some(isProvisional) : null,
    };
  }
}
