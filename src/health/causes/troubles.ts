import type { BoardReading } from '../../common/types/board.js';
import type { FindingCandidate } from '../../common/types/findings.js';
import type { ConfigHealth } from '../../common/types/health.js';
import type { Refusal } from '../../outputs/mqtt/faults.js';
import type { DuplicateSuspicion } from '../../outputs/mqtt/takeovers.js';
import type { Trouble } from '../../store/trouble.js';

export function storageTrouble(trouble: Trouble | null, reading: BoardReading | null): FindingCandidate[] {
  if (!trouble) return [];
  const values = { disk_free_mb: reading?.disk?.freeMb ?? null, disk_total_mb: reading?.disk?.totalMb ?? null };
  return [{ cause: 'storage', camera: null, values, evidence: trouble.evidence, remedy: trouble.remedy }];
}

export function duplicateId(suspicion: DuplicateSuspicion | null, deviceId: string): FindingCandidate[] {
  if (!suspicion) return [];
  const { takeovers } = suspicion;
  return [
    {
      cause: 'duplicate_device_id',
      camera: null,
      values: { takeovers },
      evidence: `The broker has accepted and then ended ${takeovers} connections in a row, as it does when two devices are both called ${deviceId}.`,
      remedy:
        "Give each device its own device_id; cloned cards share theirs. The broker's log has the other's address.",
    },
  ];
}

export function refusedEvents(refusal: Refusal | null): FindingCandidate[] {
  if (!refusal) return [];
  return [
    {
      cause: 'events_refused',
      camera: null,
      values: {},
      evidence: `The broker refuses events (${refusal.reason}), so they wait on this device.`,
      remedy: "Allow this device's events topic in the broker's access list, and check the broker's quotas.",
    },
  ];
}

export function refusedConfig({ refused }: ConfigHealth): FindingCandidate[] {
  if (refused === null) return [];
  return [
    {
      cause: 'config_refused',
      camera: null,
      values: {},
      evidence: `A reload was refused because ${refused}, so the old settings stay.`,
      remedy: 'Mend what `sudo steadyframe reload` or the log names, and reload. As it is, the next start may fail.',
    },
  ];
}
