import { type Board, unknownBoard } from '../../common/types/board.js';
import { cached } from '../cached.js';
import { readLockStatus } from '../clocks/status.js';
import { type GpuSample, gpuQuery, parseGpuLine } from '../discrete/nvidia-smi.js';
import { Feed } from '../feed.js';
import { Latest } from '../latest.js';
import type { Platform } from '../platform.js';
import {
  feedDefaults,
  type PlatformReading,
  sampleLifeMs,
  type Telemetry,
  type TelemetryOptions,
} from '../telemetry.js';
import { clockState } from './clock-state.js';
import { type Frequencies, readFrequencies, readGpuLoadPct, readRailGating } from './frequencies.js';
import { Nvpmodel, type PowerMode, readSavedMode } from './nvpmodel.js';
import { findPowerLayout, type PowerLayout, readOverCurrent, readRailsMw } from './power.js';
import { parseTegrastatsLine } from './tegrastats-line.js';
import { findThermalLayout, readThermal, type ThermalLayout } from './thermal.js';

/** Devices can appear late: on L4T 35 the GPU's do when it first powers up. */
const READINGS_PER_SEARCH = 30;
const READINGS_PER_MODE_QUERY = 5;

function coresOf(printed: Board['cpus'], cores: Frequencies['cores']): Board['cpus'] {
  if (printed.length === 0) return cores.map((core) => core && { load_pct: null, mhz: core.mhz });
  return printed.map((core, index) => core && { ...core, mhz: core.mhz ?? cores[index]?.mhz ?? null });
}

/** tegrastats, and sysfs for all that it leaves out without root or never shows. */
export class JetsonTelemetry implements Telemetry {
  private readonly feeds: Feed[];
  private readonly printed: Latest<Board>;
  private readonly thorGpu: Latest<GpuSample>;
  private readonly layouts: () => Promise<[ThermalLayout, PowerLayout]>;
  private readonly queriedMode: () => Promise<PowerMode | null>;

  constructor(
    private readonly options: TelemetryOptions,
    { family }: Platform,
  ) {
    const { sysfs, env, intervalMs } = options;
    this.printed = new Latest(sampleLifeMs(options));
    this.thorGpu = new Latest(sampleLifeMs(options));
    this.layouts = cached(READINGS_PER_SEARCH * intervalMs, () =>
      Promise.all([findThermalLayout(sysfs), findPowerLayout(sysfs)]),
    );
    this.queriedMode = cached(READINGS_PER_MODE_QUERY * intervalMs, () => new Nvpmodel(sysfs, env).current());
    this.feeds = [
      new Feed({
        ...feedDefaults(options),
        command: ['tegrastats', '--interval', String(intervalMs)],
        onLine: (line) => this.printed.offer(parseTegrastatsLine(line)?.board ?? null),
      }),
    ];
    // Thor's GPU load is in neither tegrastats nor sysfs.
    if (family === 'Thor') {
      const onLine = (line: string): boolean => this.thorGpu.offer(parseGpuLine(line));
      this.feeds.push(
        new Feed({ ...feedDefaults(options), command: [...gpuQuery(env), '-lms', String(intervalMs)], onLine }),
      );
    }
  }

  start(): void {
    for (const feed of this.feeds) feed.start();
  }

  async stop(): Promise<void> {
    await Promise.all(this.feeds.map((feed) => feed.stop()));
  }

  async read(): Promise<PlatformReading> {
    const { sysfs } = this.options;
    const [thermalLayout, powerLayout] = await this.layouts();
    const [frequencies, status, savedMode, railGating, thermal, overCurrentCounts] = await Promise.all([
      readFrequencies(sysfs),
      readLockStatus(sysfs),
      readSavedMode(sysfs),
      readRailGating(sysfs),
      readThermal(sysfs, thermalLayout),
      readOverCurrent(sysfs, powerLayout),
    ]);
    const mode = savedMode ?? (await this.queriedMode());
    const clocks = clockState(frequencies, status, mode?.name ?? null, railGating);
    const printed = this.printed.get() ?? unknownBoard();
    const board: Board = {
      ...printed,
      cpus: coresOf(printed.cpus, frequencies.cores),
      gpu_load_pct: printed.gpu_load_pct ?? this.thorGpu.get()?.loadPct ?? (await readGpuLoadPct(sysfs)),
      gpu_mhz: printed.gpu_mhz ?? clocks.gpu.mhz,
      emc_mhz: printed.emc_mhz ?? clocks.emc.mhz,
      temps_c: { ...Object.fromEntries(thermal.zones.map(({ name, tempC }) => [name, tempC])), ...printed.temps_c },
      rails_mw: Object.keys(printed.rails_mw).length > 0 ? printed.rails_mw : await readRailsMw(sysfs, powerLayout),
    };
    return { board, clocks, thermal, overCurrentCounts, gpuClockReasons: null, gpuProcesses: null };
  }
}
