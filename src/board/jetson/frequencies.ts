import type { Sysfs } from '../../common/sysfs.js';
import { CLOCK_NAMES, type ClockName } from '../../common/types/board.js';

const DEVFREQ = 'sys/class/devfreq';
/** Video engines and the memory controller share the folder. */
const GPU_DOMAIN = /^[0-9a-f]+\.(?:gpu|g[a-z]\d\db)$|^gpu-gpc-\d+$/;
const GPU_FOLDERS = ['sys/devices/platform/gpu.0', 'sys/devices/gpu.0'];
const BPMP_EMC = 'sys/kernel/debug/bpmp/debug/clk/emc';
const NANO_EMC = 'sys/kernel/debug/clk/override.emc';
const EMC_CAPS = ['sys/kernel/nvpmodel_clk_cap/emc', 'sys/kernel/nvpmodel_emc_cap/emc_iso_cap'];
const KHZ = 1e3;
const HZ = 1e6;

export interface Frequency {
  mhz: number | null;
  minMhz: number | null;
  maxMhz: number | null;
  /** Whether the minimum equals the maximum, so that the governor cannot lower it. */
  pinned: boolean | null;
}

export interface Frequencies extends Record<ClockName, Frequency> {
  /** Null for a core that is off. */
  cores: (Frequency | null)[];
}

export const UNKNOWN_FREQUENCY: Frequency = { mhz: null, minMhz: null, maxMhz: null, pinned: null };

/** Rounds down, as tegrastats does. */
export function frequencyOf([now = null, min = null, max = null]: (number | null)[]): Frequency {
  const whole = (mhz: number | null): number | null => (mhz === null ? null : Math.floor(mhz));
  return {
    mhz: whole(now),
    minMhz: whole(min),
    maxMhz: whole(max),
    pinned: min === null || max === null ? null : min >= max,
  };
}

/** Takes the highest figures of several cores or domains. The minimum comes from the unpinned ones, if there are any. */
export function combineFrequencies(parts: (Frequency | null)[]): Frequency {
  const present = parts.filter((part) => part !== null);
  const unpinned = present.filter(({ pinned }) => pinned === false);
  const highest = (among: Frequency[], figure: 'mhz' | 'minMhz' | 'maxMhz'): number | null => {
    const known = among.flatMap((part) => part[figure] ?? []);
    return known.length > 0 ? Math.max(...known) : null;
  };
  return {
    mhz: highest(present, 'mhz'),
    minMhz: highest(unpinned.length > 0 ? unpinned : present, 'minMhz'),
    maxMhz: highest(present, 'maxMhz'),
    pinned: present.some(({ pinned }) => pinned !== null) ? unpinned.length === 0 : null,
  };
}

async function readRange(sysfs: Sysfs, prefix: string, perMhz: number): Promise<Frequency> {
  return frequencyOf(
    await Promise.all(['cur', 'min', 'max'].map((which) => sysfs.number(`${prefix}${which}_freq`, perMhz))),
  );
}

/** A core that is off keeps stale figures. The first core may have no `online` file, as it cannot be turned off. */
async function readCore(sysfs: Sysfs, core: string): Promise<Frequency | null> {
  return (await sysfs.number(`${core}/online`)) === 0 ? null : readRange(sysfs, `${core}/cpufreq/scaling_`, KHZ);
}

/** Only root can read debugfs. A lock made through it sets a flag, and leaves the minimum unchanged. */
async function readEmc(sysfs: Sysfs): Promise<Frequency> {
  const [range, flag, mhz, topMhz, capMhz] = await Promise.all([
    readRange(sysfs, `${DEVFREQ}/bwmgr/`, HZ),
    sysfs.firstNumber([`${BPMP_EMC}/mrq_rate_locked`, `${NANO_EMC}/clk_state`]),
    sysfs.firstNumber([`${BPMP_EMC}/rate`, `${NANO_EMC}/clk_rate`], HZ),
    sysfs.number(`${BPMP_EMC}/max_rate`, HZ),
    sysfs.firstNumber(EMC_CAPS, HZ),
  ]);
  const ceilingMhz = topMhz !== null && capMhz !== null && capMhz > 0 ? Math.min(topMhz, capMhz) : topMhz;
  const debug = frequencyOf([mhz, null, ceilingMhz]);
  return {
    mhz: debug.mhz ?? range.mhz,
    minMhz: range.minMhz,
    maxMhz: debug.maxMhz ?? range.maxMhz,
    pinned: flag === null ? range.pinned : flag === 1 || range.pinned === true,
  };
}

export async function readFrequencies(sysfs: Sysfs): Promise<Frequencies> {
  const [corePaths, gpuPaths] = await Promise.all([
    sysfs.list('sys/devices/system/cpu', /^cpu\d+$/),
    sysfs.list(DEVFREQ, GPU_DOMAIN),
  ]);
  const [cores, gpus, emc] = await Promise.all([
    Promise.all(corePaths.map((core) => readCore(sysfs, core))),
    Promise.all(gpuPaths.map((domain) => readRange(sysfs, `${domain}/`, HZ))),
    readEmc(sysfs),
  ]);
  return { cores, cpu: combineFrequencies(cores), gpu: combineFrequencies(gpus), emc };
}

export function unlockedClocks(frequencies: Record<ClockName, Frequency>): ClockName[] {
  return CLOCK_NAMES.filter((name) => frequencies[name].pinned === false);
}

/** An unreadable memory clock is ignored, since only root can read it. */
export function isLocked(frequencies: Record<ClockName, Frequency>): boolean | null {
  if (unlockedClocks(frequencies).length > 0) return false;
  return frequencies.cpu.pinned && frequencies.gpu.pinned;
}

export function readGpuLoadPct(sysfs: Sysfs): Promise<number | null> {
  return sysfs.firstNumber(
    GPU_FOLDERS.map((folder) => `${folder}/load`),
    10,
  );
}

export async function readRailGating(sysfs: Sysfs): Promise<boolean | null> {
  const flag = await sysfs.firstNumber(GPU_FOLDERS.map((folder) => `${folder}/railgate_enable`));
  if (flag !== null) return flag === 1;
  // Thor's GPU is a PCI device.
  const control = await sysfs.text('sys/bus/pci/devices/0000:01:00.0/power/control');
  return control === null ? null : control === 'auto';
}
