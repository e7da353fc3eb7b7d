import type { FindingCandidate } from '../../common/types/findings.js';
import type { Refusal } from './errors.js';
import type { DuplicateSuspicion } from './takeovers.js';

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
