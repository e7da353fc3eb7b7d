import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../common/errors.js';
import type { Log } from '../common/log/log.js';
import { mean } from '../common/statistics.js';
import { Sysfs } from '../common/sysfs.js';
import { monotonicMs } from '../common/time.js';
import type { Board, BoardReading, Disk, PlatformKind } from '../common/types/board.js';
import { DiscreteTelemetry } from './discrete/telemetry.js';
import { type CpuLoad, CpuLoadMeter, PressureMeter, readDisk, readMemory } from './host.js';
import { JetsonTelemetry } from './jetson/telemetry.js';
import { detectPlatform, type Platform } from './platform.js';
import { cached, type Telemetry, type TelemetryOptions, unknownPlatformReading } from './telemetry.js';

const READINGS_PER_DISK_CHECK = 30;
const STOP_DEADLINE_MS = 2000;

interface BoardMonitorOptions {
  root: string;
  stateDir: string;
  log: Log;
  env?: NodeJS.ProcessEnv;
  intervalMs?: number;
  onReading(reading: BoardReading): void;
}

function telemetryFor(platform: Platform, options: TelemetryOptions): Telemetry | null {
  if (platform.kind === 'none') return null;
  return platform.kind === 'jetson' ? new JetsonTelemetry(options, platform) : new DiscreteTelemetry(options);
}

/** Fills in missing core loads from the host's own figures, if both list the same number of cores. */
function withLoads(cpus: Board['cpus'], load: CpuLoad | null): Board['cpus'] {
  const loads = [...(load?.coresPct ?? [])];
  if (cpus.length === 0) return loads.map((load_pct) => ({ load_pct, mhz: null }));
  if (cpus.filter(Boolean).length !== loads.length) return cpus;
  return cpus.map((core) => {
    const hostPct = core && loads.shift();
    return core && { ...core, load_pct: core.load_pct ?? hostPct ?? null };
  });
}

function meanLoadOf(cpus: Board['cpus']): number | null {
  const loads = cpus.flatMap((core) => core?.load_pct ?? []);
  return loads.length > 0 ? Math.round(mean(loads)) : null;
}

/** Reads the machine about once a second. Files are read off the event loop, and no failure here stops the daemon. */
export class BoardMonitor {
  private readonly sysfs: Sysfs;
  private readonly intervalMs: number;
  private readonly cpuLoad = new CpuLoadMeter();
  private readonly pressure: PressureMeter;
  private readonly stopping = new AbortController();
  private readonly checkDisk: () => Promise<void>;
  private disk: Disk | null = null;
  private isCheckingDisk = false;
  private telemetry: Telemetry | null = null;
  private running: Promise<void> = Promise.resolve();

  constructor(private readonly options: BoardMonitorOptions) {
    this.sysfs = new Sysfs(options.root);
    this.intervalMs = options.intervalMs ?? 1000;
    this.pressure = new PressureMeter(this.sysfs);
    this.checkDisk = cached(READINGS_PER_DISK_CHECK * this.intervalMs, () => this.refreshDisk());
  }

  start(): void {
    this.running = this.run();
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    await Promise.all(this.telemetry?.feeds.map((feed) => feed.stop()) ?? []);
    await Promise.race([this.running, sleep(STOP_DEADLINE_MS, undefined, { ref: false })]);
  }

  private async run(): Promise<void> {
    const { root, log, env = process.env, onReading } = this.options;
    const { signal } = this.stopping;
    const platform = await detectPlatform(root, env);
    if (signal.aborted) return;
    this.telemetry = telemetryFor(platform, { sysfs: this.sysfs, env, log, intervalMs: this.intervalMs });
    for (const feed of this.telemetry?.feeds ?? []) feed.start();
    while (!signal.aborted) {
      const nextMs = monotonicMs() + this.intervalMs;
      try {
        const reading = await this.read(platform.kind);
        if (!signal.aborted) onReading(reading);
      } catch (error) {
        log.warn(`a reading of the board failed: ${messageOf(error)}`);
      }
      await sleep(Math.max(0, nextMs - monotonicMs()), undefined, { signal }).catch(() => {});
    }
  }

  /** This hangs on a dead network mount, so readings do not wait for it and only one call runs at a time. */
  private async refreshDisk(): Promise<void> {
    if (this.isCheckingDisk) return;
    this.isCheckingDisk = true;
    this.disk = await readDisk(this.options.stateDir).catch(() => null);
    this.isCheckingDisk = false;
  }

  private async read(platform: PlatformKind): Promise<BoardReading> {
    void this.checkDisk();
    const [{ board, ...rest }, memory, load, pressure] = await Promise.all([
      this.telemetry?.read() ?? unknownPlatformReading(),
      readMemory(),
      this.cpuLoad.read(),
      this.pressure.read(),
    ]);
    return {
      atMs: monotonicMs(),
      platform,
      board: {
        ...board,
        ram_used_mb: board.ram_used_mb ?? (memory && memory.totalMb - memory.availableMb),
        ram_total_mb: board.ram_total_mb ?? memory?.totalMb ?? null,
        cpus: withLoads(board.cpus, load),
      },
      ...rest,
      cpuLoadPct: load?.totalPct ?? meanLoadOf(board.cpus),
      memory,
      pressure,
      disk: this.disk,
    };
  }
}
