import type { BoardReading } from '../../common/types/board.js';
import type { FindingCandidate } from '../../common/types/findings.js';
import type { StorageFault } from '../../store/faults.js';

export function storageFault(fault: StorageFault | null, reading: BoardReading | null): FindingCandidate[] {
  if (!fault) return [];
  const values = { disk_free_mb: reading?.disk?.freeMb ?? null, disk_total_mb: reading?.disk?.totalMb ?? null };
  return [{ cause: 'storage', camera: null, values, evidence: fault.evidence, remedy: fault.remedy }];
}
