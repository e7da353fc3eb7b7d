import { runProgram } from '../../common/subprocess/programs.js';
import type { GpuClockReason, GpuProcess } from '../../common/types/board.js';

const GPU_FIELDS = [
  'utilization.gpu',
  'clocks.gr',
  'clocks.max.gr',
  'clocks.mem',
  'clocks.max.mem',
  'temperature.gpu',
  'power.draw',
  // Newer drivers renamed it to clocks_event_reasons, and still accept this name.
  'clocks_throttle_reasons.active',
  'persistence_mode',
];
const AS_CSV = '--format=csv,noheader,nounits';

/** This replaces one value, while the rest of the line may look valid. */
const GPU_FAULT = /\[GPU (?:requires reset|is lost)\]/;

/** In the order of NVML's bits. */
const REASONS: GpuClockReason[] = [
  'idle',
  'application_clocks',
  'power_cap',
  'hardware_slowdown',
  'sync_boost',
  'software_thermal',
  'hardware_thermal',
  'power_brake',
  'display',
];

type NvidiaSmiCommand = ['nvidia-smi', ...string[]];

export interface GpuSample {
  loadPct: number | null;
  mhz: number | null;
  maxMhz: number | null;
  memoryMhz: number | null;
  maxMemoryMhz: number | null;
  tempC: number | null;
  powerW: number | null;
  reasons: GpuClockReason[] | null;
  persistent: boolean | null;
}

/** Returns an nvidia-smi command for the GPU that is CUDA's device 0. */
export function nvidiaSmi(env: NodeJS.ProcessEnv, ...args: string[]): NvidiaSmiCommand {
  const chosen = /^(?:\d+|GPU-[\w-]+)/.exec(env.CUDA_VISIBLE_DEVICES ?? '')?.[0];
  return ['nvidia-smi', '-i', chosen ?? '0', ...args];
}

export function gpuQuery(env: NodeJS.ProcessEnv): NvidiaSmiCommand {
  return nvidiaSmi(env, `--query-gpu=${GPU_FIELDS.join(',')}`, AS_CSV);
}

export function processQuery(env: NodeJS.ProcessEnv): NvidiaSmiCommand {
  return nvidiaSmi(env, '--query-compute-apps=pid,used_memory,process_name', AS_CSV);
}

/** An unsupported field reads `[N/A]` or `[Not Supported]`. */
function parseNumber(field = ''): number | null {
  return /^\d{1,15}(?:\.\d+)?$/.test(field) ? Number(field) : null;
}

export function parseGpuLine(line: string): GpuSample | null {
  const fields = line.trim().split(/, */);
  if (fields.length !== GPU_FIELDS.length || GPU_FAULT.test(line)) return null;
  const [load, clock, maxClock, memoryClock, maxMemoryClock, temperature, power, mask = '', persistence = ''] = fields;
  return {
    loadPct: parseNumber(load),
    mhz: parseNumber(clock),
    maxMhz: parseNumber(maxClock),
    memoryMhz: parseNumber(memoryClock),
    maxMemoryMhz: parseNumber(maxMemoryClock),
    tempC: parseNumber(temperature),
    powerW: parseNumber(power),
    reasons: /^0x[\da-f]+$/i.test(mask) ? REASONS.filter((_, bit) => (BigInt(mask) >> BigInt(bit)) & 1n) : null,
    persistent: /^(?:En|Dis)abled$/.test(persistence) ? persistence === 'Enabled' : null,
  };
}

export function parseProcessLine(line: string): Omit<GpuProcess, 'ours'> | null {
  const [, pid, memory, name = ''] = /^(\d{1,15}), *([^,]*), *(.*)$/.exec(line.trim()) ?? [];
  return pid === undefined ? null : { pid: Number(pid), name, memoryMb: parseNumber(memory) };
}

/** From `nvidia-smi -q -d TEMPERATURE`. Recent GPUs report only the distance to their limit, under two names. */
export function parseThrottlePoint(output: string): number | null {
  const degrees = (label: string): number | null =>
    parseNumber(new RegExp(`GPU ${label} Temp *: (\\d+) C`).exec(output)?.[1]);
  const [currentC, marginC] = [degrees('Current'), degrees('(?:Current )?T\\.Limit')];
  const fromMargin = currentC === null || marginC === null ? null : currentC + marginC;
  return degrees('Max Operating') ?? fromMargin ?? degrees('Slowdown');
}

export function isThermal(reason: GpuClockReason): boolean {
  return reason === 'software_thermal' || reason === 'hardware_thermal';
}

export async function queryGpu(env: NodeJS.ProcessEnv): Promise<{ sample: GpuSample | null; failure: string | null }> {
  const { output, failure } = await runProgram(gpuQuery(env), env);
  const fault = GPU_FAULT.exec(output)?.[0];
  return {
    sample: output.split('\n').map(parseGpuLine).find(Boolean) ?? null,
    failure: failure ?? (fault ? `says ${fault}` : null),
  };
}
