import type { Sysfs } from '../../common/sysfs.js';
import { CLOCK_NAMES, type ClockName } from '../../common/types/board.js';
import { type Frequencies, isLocked, readFrequencies } from '../jetson/frequencies.js';
import { JetsonClocks } from '../jetson/jetson-clocks.js';
import { Nvpmodel } from '../jetson/nvpmodel.js';
import { findCoolers, readActiveCoolers } from '../jetson/thermal.js';
import type { Inspection, Locker } from './locker.js';
import type { RecordFolder } from './record-folder.js';
import { type Snapshot, Snapshots } from './snapshots.js';

const SAVED_STATE_FILE = 'earlier-clocks.json';

interface SavedState extends Snapshot {
  bootId: string | null;
}

function faultOf(name: ClockName, frequencies: Frequencies): string[] {
  const { pinned, minMhz, maxMhz } = frequencies[name];
  const clock = `the ${name.toUpperCase()} clock`;
  // The memory clock's path differs by release, so a missing one is not a fault.
  if (pinned === null) return name === 'emc' ? [] : [`${clock} cannot be read in sysfs`];
  if (pinned) return [];
  return [minMhz === null ? `${clock} is not locked` : `${clock} may fall to ${minMhz} of ${maxMhz} MHz`];
}

export class JetsonLocker implements Locker {
  readonly fix =
    'check that /sys is writable here (ProtectKernelTunables and containers forbid it), and that the GPU has been used since boot';
  readonly nvpmodel: Nvpmodel;
  readonly snapshots: Snapshots;
  private readonly jetsonClocks: JetsonClocks;

  constructor(
    private readonly sysfs: Sysfs,
    private readonly records: RecordFolder,
    env: NodeJS.ProcessEnv,
    private readonly maxFan: boolean,
  ) {
    this.nvpmodel = new Nvpmodel(sysfs, env);
    this.jetsonClocks = new JetsonClocks(env, records.path);
    this.snapshots = new Snapshots(sysfs, records, this.jetsonClocks, this.nvpmodel);
  }

  async inspect(): Promise<Inspection> {
    return this.inspectionOf(await readFrequencies(this.sysfs));
  }

  async lock(): Promise<Inspection> {
    if (!(await this.hasSavedState()) && !isLocked(await readFrequencies(this.sysfs))) {
      this.records.write(SAVED_STATE_FILE, {
        ...(await this.snapshots.take()),
        bootId: await this.bootId(),
      } satisfies SavedState);
    }
    await this.jetsonClocks.run(...(this.maxFan ? ['--fan'] : []));
    const frequencies = await readFrequencies(this.sysfs);
    if (frequencies.emc.pinned === null) frequencies.emc = (await this.jetsonClocks.report()).emc;
    return this.inspectionOf(frequencies);
  }

  /** The clock settings from before the first lock. Null if none were saved in this boot. */
  async savedState(): Promise<Snapshot | null> {
    const saved = this.records.read<SavedState>(SAVED_STATE_FILE);
    return saved?.bootId === (await this.bootId()) ? saved : null;
  }

  async hasSavedState(): Promise<boolean> {
    return (await this.savedState()) !== null;
  }

  forgetSavedState(): void {
    this.records.remove(SAVED_STATE_FILE);
  }

  async restore(): Promise<void> {
    const saved = await this.savedState();
    if (saved) await this.snapshots.apply(saved);
    this.forgetSavedState();
  }

  private bootId(): Promise<string | null> {
    return this.sysfs.text('proc/sys/kernel/random/boot_id');
  }

  private async inspectionOf(frequencies: Frequencies): Promise<Inspection> {
    const { cpu, gpu, emc } = frequencies;
    return {
      faults: CLOCK_NAMES.flatMap((name) => faultOf(name, frequencies)),
      throttledBy: (await readActiveCoolers(this.sysfs, await findCoolers(this.sysfs))) ?? [],
      powerMode: (await this.nvpmodel.current())?.name ?? null,
      ceilingsMhz: { cpu: cpu.maxMhz, gpu: gpu.maxMhz, emc: emc.mhz },
      emc,
    };
  }
}
