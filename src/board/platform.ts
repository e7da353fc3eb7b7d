import { join } from 'node:path';
import { findProgram } from '../common/subprocess/programs.js';
import { readText } from '../common/sysfs.js';
import type { PlatformKind } from '../common/types/board.js';

const FAMILIES: Record<string, string> = {
  tegra210: 'Nano or TX1',
  tegra186: 'TX2',
  tegra194: 'Xavier',
  tegra234: 'Orin',
  tegra264: 'Thor',
};

export interface Platform {
  kind: PlatformKind;
  /** As in `tegra234`. */
  soc: string | null;
  /** As in `Orin`. */
  family: string | null;
  /** For display only: an Orin Nano may report itself as an NX. */
  model: string | null;
  /** The Jetson Linux release, as in `36.4.4`. */
  l4t: string | null;
}

export function parseSoc(compatible: string): string | null {
  return /(?:^|\0)nvidia,(tegra\d{3})(?:\0|$)/.exec(compatible)?.[1] ?? null;
}

export function parseRelease(text: string): string | null {
  const [, major, revision] = /R(\d+) \(release\), REVISION: (\d+(?:\.\d+)*)/.exec(text) ?? [];
  return major === undefined ? null : `${major}.${revision}`;
}

/** A container may hide the device tree, and a Jetson may lack the release file, so either is enough. */
export async function detectPlatform(root: string, env: NodeJS.ProcessEnv): Promise<Platform> {
  const [compatible, model, release] = await Promise.all(
    ['proc/device-tree/compatible', 'proc/device-tree/model', 'etc/nv_tegra_release'].map((path) =>
      readText(join(root, path)),
    ),
  );
  const soc = parseSoc(compatible ?? '');
  const l4t = parseRelease(release ?? '');
  const kindOffJetson = findProgram('nvidia-smi', env) ? 'discrete' : 'none';
  return {
    kind: soc || l4t ? 'jetson' : kindOffJetson,
    soc,
    family: FAMILIES[soc ?? ''] ?? null,
    model: model?.replaceAll('\0', '') || null,
    l4t,
  };
}

export function describeBoard({ model, family }: Platform): string {
  return `${model ?? 'Jetson'}${family && !model?.includes(family) ? ` (${family})` : ''}`;
}
