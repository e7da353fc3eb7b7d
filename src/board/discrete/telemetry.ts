import { readProcess } from '../../common/subprocess/proc-stat.js';
import { runProgram } from '../../common/subprocess/programs.js';
import { monotonicMs } from '../../common/time.js';
import type { Clocks, GpuProcess } from '../../common/types/board.js';
import { type LockStatus, readLockStatus } from '../clocks/status.js';
import { Feed } from '../feed.js';
import { tightestOf } from '../jetson/thermal.js';
import { Latest } from '../latest.js';
import {
  feedDefaults,
  type PlatformReading,
  sampleLifeMs,
  type Telemetry,
  type TelemetryOptions,
  unknownPlatformReading,
} from '../telemetry.js';
import {
  type GpuSample,
  gpuQuery,
  isThermal,
  nvidiaSmi,
  parseGpuLine,
  parseProcessLine,
  parseThrottlePoint,
  processQuery,
} from './nvidia-smi.js';

const MAX_PROCESSES = 256;

type Listed = Omit<GpuProcess, 'ours'>;

async function withOwnership(listed: Listed): Promise<GpuProcess> {
  return { ...listed, ours: listed.pid === process.pid || (await readProcess(listed.pid))?.parent === process.pid };
}

export function discreteClocks(gpu: GpuSample, status: LockStatus): Clocks {
  return {
    ...unknownPlatformReading().clocks,
    held: status.held,
    lockFailure: status.failure,
    gpu: { mhz: gpu.mhz, minMhz: null, maxMhz: gpu.maxMhz, ceilingAtLockMhz: status.ceilingsMhz?.gpu ?? null },
    emc: { mhz: gpu.memoryMhz, minMhz: null, maxMhz: gpu.maxMemoryMhz, ceilingAtLockMhz: null },
  };
}

/** nvidia-smi in a loop, twice over, as one run answers one query. Starting it for each reading would stall the daemon. */
export class DiscreteTelemetry implements Telemetry {
  private readonly feeds: Feed[];
  private readonly gpu: Latest<GpuSample>;
  private readonly processes: Latest<Listed[]>;
  private lastProcessLineMs = 0;
  private throttleC: number | null = null;

  constructor(private readonly options: TelemetryOptions) {
    const { env, intervalMs } = options;
    const inLoop = ['-lms', String(intervalMs)];
    this.gpu = new Latest(sampleLifeMs(options));
    this.processes = new Latest(sampleLifeMs(options));
    this.feeds = [
      new Feed({
        ...feedDefaults(options),
        command: [...gpuQuery(env), ...inLoop],
        onLine: (line) => this.gpu.offer(parseGpuLine(line)),
      }),
      new Feed({
        ...feedDefaults(options),
        command: [...processQuery(env), ...inLoop],
        silenceMs: null,
        onLine: (line) => this.addProcess(line),
      }),
    ];
  }

  start(): void {
    const { env } = this.options;
    for (const feed of this.feeds) feed.start();
    void runProgram(nvidiaSmi(env, '-q', '-d', 'TEMPERATURE'), env).then(({ output }) => {
      this.throttleC = parseThrottlePoint(output);
    });
  }

  async stop(): Promise<void> {
    await Promise.all(this.feeds.map((feed) => feed.stop()));
  }

  async read(): Promise<PlatformReading> {
    const unknown = unknownPlatformReading();
    const gpu = this.gpu.get();
    if (!gpu) return unknown;
    const status = await readLockStatus(this.options.sysfs);
    const zones = gpu.tempC === null ? [] : [{ name: 'gpu', tempC: gpu.tempC, throttleC: this.throttleC }];
    return {
      board: {
        ...unknown.board,
        gpu_load_pct: gpu.loadPct,
        gpu_mhz: gpu.mhz,
        emc_mhz: gpu.memoryMhz,
        temps_c: gpu.tempC === null ? {} : { gpu: gpu.tempC },
        rails_mw: gpu.powerW === null ? {} : { GPU: Math.round(gpu.powerW * 1000) },
      },
      clocks: discreteClocks(gpu, status),
      thermal: {
        throttled: gpu.reasons?.some(isThermal) ?? null,
        activeCoolers: [],
        zones,
        tightest: tightestOf(zones),
      },
      overCurrentCounts: null,
      gpuClockReasons: gpu.reasons,
      gpuProcesses: await Promise.all((this.processes.get() ?? []).map(withOwnership)),
    };
  }

  /** Nothing marks the end of a list but the pause after it. */
  private addProcess(line: string): boolean {
    const listed = parseProcessLine(line);
    if (!listed) return false;
    const continues = monotonicMs() - this.lastProcessLineMs < this.options.intervalMs / 2;
    this.lastProcessLineMs = monotonicMs();
    const earlier = continues ? (this.processes.get() ?? []) : [];
    return this.processes.offer([...earlier, listed].slice(0, MAX_PROCESSES));
  }
}
