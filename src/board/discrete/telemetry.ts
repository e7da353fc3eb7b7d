import { readProcess } from '../../common/subprocess/proc-stat.js';
import { runProgram } from '../../common/subprocess/programs.js';
import { monotonicMs } from '../../common/time.js';
import type { Clocks, GpuProcess } from '../../common/types/board.js';
import { type LockStatus, lockFailureOf, readLockStatus } from '../clocks/status.js';
import type { Feed } from '../feed.js';
import { tightestOf } from '../jetson/thermal.js';
import {
  createFeed,
  Latest,
  type PlatformReading,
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

type ListedProcess = Omit<GpuProcess, 'ours'>;

async function withOwnership(listed: ListedProcess): Promise<GpuProcess> {
  return { ...listed, ours: listed.pid === process.pid || (await readProcess(listed.pid))?.parent === process.pid };
}

export function discreteClocks(gpu: GpuSample, status: LockStatus): Clocks {
  return {
    ...unknownPlatformReading().clocks,
    held: status.held,
    lockFailure: lockFailureOf(status),
    gpu: { mhz: gpu.mhz, minMhz: null, maxMhz: gpu.maxMhz, ceilingAtLockMhz: status.ceilingsMhz?.gpu ?? null },
    emc: { mhz: gpu.memoryMhz, minMhz: null, maxMhz: gpu.maxMemoryMhz, ceilingAtLockMhz: null },
  };
}

/** Runs two looping nvidia-smi processes, one per query. Starting one for each reading would stall the daemon. */
export class DiscreteTelemetry implements Telemetry {
  readonly feeds: Feed[];
  private readonly gpu: Latest<GpuSample>;
  private readonly processes: Latest<ListedProcess[]>;
  private lastProcessLineMs = 0;
  private throttleC: number | null = null;
  private throttleQuery: Promise<void> | undefined;

  constructor(private readonly options: TelemetryOptions) {
    const { env, intervalMs } = options;
    const loopFlags = ['-lms', String(intervalMs)];
    this.gpu = new Latest(options);
    this.processes = new Latest(options);
    this.feeds = [
      createFeed(options, {
        command: [...gpuQuery(env), ...loopFlags],
        onLine: (line) => this.gpu.update(parseGpuLine(line)),
      }),
      createFeed(options, {
        command: [...processQuery(env), ...loopFlags],
        silenceMs: null,
        onLine: (line) => this.addProcess(line),
      }),
    ];
  }

  async read(): Promise<PlatformReading> {
    this.throttleQuery ??= this.queryThrottlePoint();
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

  /** Readings do not wait for this. */
  private async queryThrottlePoint(): Promise<void> {
    const { env } = this.options;
    this.throttleC = parseThrottlePoint((await runProgram(nvidiaSmi(env, '-q', '-d', 'TEMPERATURE'), env)).output);
  }

  /** Only a pause in the output marks the end of a process list. */
  private addProcess(line: string): boolean {
    const listed = parseProcessLine(line);
    if (!listed) return false;
    const continues = monotonicMs() - this.lastProcessLineMs < this.options.intervalMs / 2;
    this.lastProcessLineMs = monotonicMs();
    const earlier = continues ? (this.processes.get() ?? []) : [];
    return this.processes.update([...earlier, listed].slice(0, MAX_PROCESSES));
  }
}
