import type { Envelope } from '../../common/envelope.js';
import { quantile, round } from '../../common/statistics.js';
import type { BoardReading } from '../../common/types/board.js';
import type { EventType } from '../../common/types/events.js';
import type { Finding } from '../../common/types/findings.js';

/** One for each reading of the board, so a quarter of an hour. */
export const MAX_SAMPLES = 900;
export const MAX_EVENTS = 50;
export const MAX_EPISODES = 30;
/** Frames beyond this in a second add nothing to its percentiles. */
const MAX_FRAMES_PER_SAMPLE = 1000;

type Figure = number | null;
export type Sample = [atMs: number, p50Ms: Figure, p95Ms: Figure, gpuMhz: Figure, tempC: Figure];

export type PublishedEvent = Envelope & { type: EventType; finding?: Finding };

/** The time for which a finding stood. */
export interface Episode {
  /** Counts from 1 in each run. It ties the band on the timeline to its explanation. */
  number: number;
  finding: Finding;
  fromMs: number;
  /** Null while it stands. */
  untilMs: number | null;
}

export interface HistoryView {
  samples: Sample[];
  /** The sensor whose temperature the samples have now. */
  sensor: { name: string; throttleC: number | null } | null;
  events: { atMs: number; event: PublishedEvent }[];
  episodes: Episode[];
}

function keep<Item>(list: Item[], item: Item, most: number): void {
  if (list.push(item) > most) list.shift();
}

/** The sensor that decides throttling, or else the GPU's, or else the hottest. */
function tellingSensor({ thermal, board }: BoardReading): (HistoryView['sensor'] & { tempC: number }) | undefined {
  const all = Object.entries(board.temps_c).map(([name, tempC]) => ({ name, tempC, throttleC: null }));
  return thermal.tightest ?? all.find(({ name }) => name === 'gpu') ?? all.sort((a, b) => b.tempC - a.tempC)[0];
}

/** What happened before the page was opened. The oldest of each kind makes room. Times are on the monotonic clock. */
export class History {
  private latenciesMs: number[] = [];
  private raised = 0;
  private readonly all: HistoryView = { samples: [], sensor: null, events: [], episodes: [] };

  onLatency(ms: number): void {
    if (this.latenciesMs.length < MAX_FRAMES_PER_SAMPLE) this.latenciesMs.push(ms);
  }

  onReading(reading: BoardReading): void {
    const latency = (share: number): Figure =>
      this.latenciesMs.length > 0 ? round(quantile(this.latenciesMs, share), 2) : null;
    const sensor = tellingSensor(reading);
    this.all.sensor = sensor ? { name: sensor.name, throttleC: sensor.throttleC } : null;
    const sample: Sample = [reading.atMs, latency(0.5), latency(0.95), reading.board.gpu_mhz, sensor?.tempC ?? null];
    keep(this.all.samples, sample, MAX_SAMPLES);
    this.latenciesMs = [];
  }

  onEvent(event: PublishedEvent, atMs: number): void {
    const { events, episodes } = this.all;
    const { finding, type, time } = event;
    keep(events, { atMs, event }, MAX_EVENTS);
    if (!finding) return;
    const isOfThis = (episode: Episode): boolean =>
      episode.untilMs === null && episode.finding.cause === finding.cause && episode.finding.camera === finding.camera;
    for (const episode of episodes.filter(isOfThis)) episode.untilMs = atMs;
    if (type !== 'finding_raised') return;
    // A finding is raised some seconds after it began.
    const fromMs = atMs - Math.max(0, Date.parse(time) - Date.parse(finding.since));
    episodes.push({ number: ++this.raised, finding, fromMs, untilMs: null });
    // Those that stand are kept: causes and cameras bound them.
    const oldestOver = episodes.findIndex(({ untilMs }) => untilMs !== null);
    if (episodes.length > MAX_EPISODES && oldestOver >= 0) episodes.splice(oldestOver, 1);
  }

  /** Leaves out the samples and events that a page has already. */
  after(known: { atMs: number; seq: number }): HistoryView {
    return {
      ...this.all,
      samples: this.all.samples.filter(([atMs]) => atMs > known.atMs),
      events: this.all.events.filter(({ event }) => event.seq > known.seq),
    };
  }
}
