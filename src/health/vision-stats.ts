import { toMb } from '../board/host.js';
import { round } from '../common/statistics.js';
import type { WakeHealth } from '../common/types/health.js';
import type { Heartbeat, VisionReady } from '../vision/protocol.js';

const COST_WINDOW_MS = 30_000;

/** What the vision process has said about itself. */
export class VisionFigures {
  private beats: Heartbeat[] = [];
  /** The first heartbeat's count, which the choice of wake-up ran up before any camera started. */
  private wakeUpsAtStart = 0;
  private droppedInEarlierLives = 0;

  onHeartbeat(beat: Heartbeat): void {
    if (this.beats.length === 0) this.wakeUpsAtStart = beat.loop.wakeUps;
    this.beats = [...this.beats.filter(({ atMs }) => beat.atMs - atMs <= COST_WINDOW_MS), beat];
  }

  onVisionGone(): void {
    this.droppedInEarlierLives = this.resultsDropped();
    this.beats = [];
  }

  resultsDropped(): number {
    return this.droppedInEarlierLives + (this.beats.at(-1)?.loop.resultsDropped ?? 0);
  }

  rssMb(): number | null {
    const last = this.beats.at(-1);
    return last ? toMb(last.rssBytes) : null;
  }

  wake(ready: VisionReady | null): WakeHealth | null {
    if (!ready) return null;
    const [first, last] = [this.beats[0], this.beats.at(-1)];
    const share = (key: 'wakeMs' | 'spinMs'): number | null =>
      first && last && first !== last
        ? round((100 * (last.loop[key] - first.loop[key])) / (last.atMs - first.atMs), 2)
        : null;
    return {
      ...ready.wake,
      wake_ups: last ? last.loop.wakeUps - this.wakeUpsAtStart : null,
      device_time_pct: share('wakeMs'),
      cpu_spin_pct: share('spinMs'),
    };
  }
}
