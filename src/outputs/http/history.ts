import { quantile, round } from '../../common/statistics.js';
import type { BoardReading } from '../../common/types/board.js';
import type { PublishedEvent } from '../../common/types/events.js';
import type { Episode, PageHistory, Sample } from './page-api.js';

/** There is one sample for each reading of the board, so this is 15 minutes. */
export const MAX_SAMPLES = 900;
export const MAX_EVENTS = 50;
export const MAX_EPISODES = 30;
/** Further frames in the same second are left out of its percentiles. */
const MAX_FRAMES_PER_SAMPLE = 1000;

function pushBounded<Item>(list: Item[], item: Item, maxLength: number): void {
  if (list.push(item) > maxLength) list.shift();
}

/** The sensor that decides throttling, or else the GPU's, or else the hottest. */
function chooseSensor({ thermal, board }: BoardReading): (PageHistory['sensor'] & { tempC: number }) | undefined {
  const all = Object.entries(board.temps_c).map(([name, tempC]) => ({ name, tempC, throttleC: null }));
  return thermal.tightest ?? all.find(({ name }) => name === 'gpu') ?? all.sort((a, b) => b.tempC - a.tempC)[0];
}

/** Records what happened before the page was opened. When a list is full, its oldest entry is dropped. */
export class History {
  private latenciesMs: number[] = [];
  private raised = 0;
  private readonly all: PageHistory = { samples: [], sensor: null, events: [], episodes: [] };

  onLatency(ms: number): void {
    if (this.latenciesMs.length < MAX_FRAMES_PER_SAMPLE) this.latenciesMs.push(ms);
  }

  onReading(reading: BoardReading): void {
    const latency = (share: number): number | null =>
      this.latenciesMs.length > 0 ? round(quantile(this.latenciesMs, share), 2) : null;
    const sensor = chooseSensor(reading);
    this.all.sensor = sensor ? { name: sensor.name, throttleC: sensor.throttleC } : null;
    const sample: Sample = [reading.atMs, latency(0.5), latency(0.95), reading.board.gpu_mhz, sensor?.tempC ?? null];
    pushBounded(this.all.samples, sample, MAX_SAMPLES);
    this.latenciesMs = [];
  }

  onEvent(event: PublishedEvent, atMs: number): void {
    const { events, episodes } = this.all;
    pushBounded(events, { atMs, event }, MAX_EVENTS);
    if (!('finding' in event)) return;
    const { finding, type, time } = event;
    const isSameFinding = (episode: Episode): boolean =>
      episode.untilMs === null && episode.finding.cause === finding.cause && episode.finding.camera === finding.camera;
    for (const episode of episodes.filter(isSameFinding)) episode.untilMs = atMs;
    if (type !== 'finding_raised') return;
    // A finding is raised some seconds after it began.
    const fromMs = atMs - Math.max(0, Date.parse(time) - Date.parse(finding.since));
    episodes.push({ number: ++this.raised, finding, fromMs, untilMs: null });
    // Active findings are always kept. The number of causes and cameras limits them.
    const oldestCleared = episodes.findIndex(({ untilMs }) => untilMs !== null);
    if (episodes.length > MAX_EPISODES && oldestCleared >= 0) episodes.splice(oldestCleared, 1);
  }

  /** Leaves out the samples and events that the page already has. */
  after(known: { atMs: number; seq: number }): PageHistory {
    return {
      ...this.all,
      samples: this.all.samples.filter(([atMs]) => atMs > known.atMs),
      events: this.all.events.filter(({ event }) => event.seq > known.seq),
    };
  }
}
