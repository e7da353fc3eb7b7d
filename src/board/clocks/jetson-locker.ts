import type { Sysfs } from '../../common/sysfs.js';
import { CLOCK_NAMES, type ClockName } from '../../common/types/board.js';
import { type Frequencies, isLocked, readFrequencies } from '../jetson/frequencies.js';
import { JetsonClocks } from '../jetson/jetson-clocks.js';
import { Nvpmodel } from '../jetson/nvpmodel.js';
import { findCoolers, readActiveCoolers } from '../jetson/thermal.js';
import type { Inspection, Locker } from './locker.js';
import type { RecordFolder } from './record-folder.js';
import { type Snapshot, Snapshots } from './snapshots.js';

const EARLIER_FILE = 'earlier-clocks.json';

interface Earlier extends Snapshot {
  bootId: string | null;
}

function faultOf(name: ClockName, frequencies: Frequencies): string[] {
  const { pinned, minMhz, maxMhz } = frequencies[name];
  const clock = `the ${name.toUpperCase()} clock`;
  // Where the memory clock is kept differs by release, so not finding it proves nothing.
  if (pinned === null) return name === 'emc' ? [] : [`${clock} cannot be read in sysfs`];
  if (pinned) return [];
  return [minMhz === null ? `${clock} is not locked` : `${clock} may fall to ${minMhz} of ${maxMhz} MHz`];
}

export class JetsonLocker implements Locker {
  readonly advice =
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
    if (!(await this.hasEarlierState()) && !isLocked(await readFrequencies(this.sysfs))) {
      this.records.write(EARLIER_FILE, {
        ...(await this.snapshots.take()),
        bootId: await this.bootId(),
      } satisfies Earlier);
    }
    await this.jetsonClocks.run(...(this.maxFan ? ['--fan'] : []));
    const frequencies = await readFrequencies(this.sysfs);
    if (frequencies.emc.pinned === null) frequencies.emc = (await this.jetsonClocks.report()).emc;
    return this.inspectionOf(frequencies);
  }

  /** Null if nothing was stored in this boot. */
  async earlierState(): Promise<Snapshot | null> {
    const earlier = this.records.read<Earlier>(EARLIER_FILE);
    return earlier?.bootId === (await this.bootId()) ? earlier : null;
  }

  async hasEarlierState(): Promise<boolean> {
    return (await this.earlierState()) !== null;
  }

  forgetEarlierState(): void {
    this.records.remove(EARLIER_FILE);
  }

  async restore(): Promise<void> {
    const earlier = await this.earlierState();
    if (earlier) await this.snapshots.putBack(earlier);
    this.forgetEarlierState();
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
