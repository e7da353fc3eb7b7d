import { runProgram } from '../../common/subprocess/programs.js';
import type { Sysfs } from '../../common/sysfs.js';
import type { UnmetPowerMode } from '../../common/types/board.js';

export interface PowerMode {
  id: number;
  name: string;
}

interface PowerModes {
  modes: PowerMode[];
  defaultId: number | null;
}

/** From nvpmodel.conf, whose comments contain similar headers, or from `nvpmodel -p --verbose`. */
export function parsePowerModes(text: string): PowerModes {
  const headers = text.matchAll(/^[ \t]*(?:<|NVPM VERB:)\s*POWER_MODEL:?\s+ID=(\d{1,9})\s+NAME=([^\s>]+)/gm);
  const defaultId = /^[ \t]*(?:<|NVPM VERB:)\s*PM_CONFIG:?\s+DEFAULT=(?:\S+\()?(\d{1,9})(?!\d)/m.exec(text)?.[1];
  return {
    modes: [...headers].map(([, id, name = '']) => ({ id: Number(id), name })),
    defaultId: defaultId === undefined ? null : Number(defaultId),
  };
}

/** From `nvpmodel -q`, whose output may include warnings and errors. */
export function parseCurrentMode(output: string): PowerMode | null {
  const [, name, id] = /NV Power Mode: *(\S+)\s*\n(?:NVPM .*\n)*(\d{1,9})\s*$/m.exec(output) ?? [];
  return name === undefined ? null : { id: Number(id), name };
}

export function asksForReboot(output: string): boolean {
  return /Reboot required|REBOOT NOW/i.test(output);
}

/** An exact match wins over one in another letter case. */
export function modeNamed(modes: PowerMode[], name: string): PowerMode | undefined {
  return (
    modes.find((mode) => mode.name === name) ?? modes.find((mode) => mode.name.toLowerCase() === name.toLowerCase())
  );
}

/** Reads the mode from nvpmodel's status file, as `nvpmodel -q` does, without starting a process. */
export async function readSavedMode(sysfs: Sysfs): Promise<PowerMode | null> {
  const [status, conf] = await Promise.all([sysfs.text('var/lib/nvpmodel/status'), sysfs.text('etc/nvpmodel.conf')]);
  const savedId = /pmode:(\d+)/.exec(status ?? '')?.[1];
  return parsePowerModes(conf ?? '').modes.find(({ id }) => id === Number(savedId)) ?? null;
}

export class Nvpmodel {
  constructor(
    private readonly sysfs: Sysfs,
    private readonly env: NodeJS.ProcessEnv,
  ) {}

  async modes(): Promise<PowerModes> {
    const conf = await this.sysfs.text('etc/nvpmodel.conf');
    return parsePowerModes(conf ?? (await runProgram(['nvpmodel', '-p', '--verbose'], this.env)).output);
  }

  async current(): Promise<PowerMode | null> {
    return (
      (await readSavedMode(this.sysfs)) ?? parseCurrentMode((await runProgram(['nvpmodel', '-q'], this.env)).output)
    );
  }

  /** Returns null once the mode is active. A reboot prompt reads end-of-file, which declines it and changes nothing. */
  async switchTo({ id, name }: PowerMode): Promise<UnmetPowerMode | null> {
    const { output, failure } = await runProgram(['nvpmodel', '-m', String(id)], this.env);
    const command = `sudo nvpmodel -m ${id}`;
    if (asksForReboot(output)) {
      const reason = `power mode ${name} needs a reboot; when the board may restart, run \`${command}\` and answer yes`;
      return { name, needsReboot: true, reason, command };
    }
    if (!failure && (await this.current())?.id === id) return null;
    const reason = `power mode ${name} was not set: nvpmodel ${failure ?? 'reported no error, but the mode does not read back'}`;
    return { name, needsReboot: false, reason, command };
  }
}
