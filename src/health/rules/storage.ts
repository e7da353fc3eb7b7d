import type { BoardReading } from '../../common/types/board.js';
import type { FindingCandidate } from '../../common/types/findings.js';
import type { StorageFault } from '../../store/faults.js';

export function storageTrouble(trouble: StorageFault | null, reading: BoardReading | null): FindingCandidate[] {
  if (!trouble) return [];
  const values = { disk_free_mb: reading?.disk?.freeMb ?? null, disk_total_mb: reading?.disk?.totalMb ?? null };
  return [{ cause: 'storage', camera: null, values, evidence: trouble.evidence, remedy: trouble.remedy }];
}
