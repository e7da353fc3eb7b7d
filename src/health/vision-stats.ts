import { toMb } from '../board/host.js';
import { round } from '../common/statistics.js';
import type { WakeHealth } from '../common/types/health.js';
import type { Heartbeat, VisionReady } from '../vision/protocol.js';

const COST_WINDOW_MS = 30_000;

/** Statistics from the vision process's heartbeats. */
export class VisionStats {
  private heartbeats: Heartbeat[] = [];
  /** The count in the first heartbeat. Those wake-ups came from choosing the wake mode, before any camera started. */
  private wakeUpsAtStart = 0;
  private droppedByEarlierProcesses = 0;

  onHeartbeat(heartbeat: Heartbeat): void {
    if (this.heartbeats.length === 0) this.wakeUpsAtStart = heartbeat.loop.wakeUps;
    this.heartbeats = [...this.heartbeats.filter(({ atMs }) => heartbeat.atMs - atMs <= COST_WINDOW_MS), heartbeat];
  }

  onVisionGone(): void {
    this.droppedByEarlierProcesses = this.resultsDropped();
    this.heartbeats = [];
  }

  resultsDropped(): number {
    return this.droppedByEarlierProcesses + (this.heartbeats.at(-1)?.loop.resultsDropped ?? 0);
  }

  rssMb(): number | null {
    const last = this.heartbeats.at(-1);
    return last ? toMb(last.rssBytes) : null;
  }

  wake(ready: VisionReady | null): WakeHealth | null {
    if (!ready) return null;
    const [first, last] = [this.heartbeats[0], this.heartbeats.at(-1)];
    const percentOfTime = (key: 'wakeMs' | 'spinMs'): number | null =>
      first && last && first !== last
        ? round((100 * (last.loop[key] - first.loop[key])) / (last.atMs - first.atMs), 2)
        : null;
    return {
      ...ready.wake,
      wake_ups: last ? last.loop.wakeUps - this.wakeUpsAtStart : null,
      device_time_pct: percentOfTime('wakeMs'),
      cpu_spin_pct: percentOfTime('spinMs'),
    };
  }
}
