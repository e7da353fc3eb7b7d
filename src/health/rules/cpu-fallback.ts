import type { BoardReading } from '../../common/types/board.js';
import type { FindingCandidate } from '../../common/types/findings.js';
import type { EngineHealth } from '../../common/types/model.js';
import { describeProgress } from '../../engines/progress.js';

function asSentence(text: string): string {
  return `${text.charAt(0).toUpperCase()}${text.slice(1)}.`;
}

/** `engine` is null unless the CPU serves. Where TensorRT does not start, only the board can say that there is a GPU to fall back from. */
export function cpuFallback(engine: EngineHealth | null, reading: BoardReading | null): FindingCandidate[] {
  if (!engine) return [];
  const seesGpu = (reading?.board.gpu_mhz ?? reading?.board.gpu_load_pct ?? null) !== null;
  if (engine.state === 'no_gpu' && !seesGpu) return [];
  const { progress, reason, error, remedy } = engine;
  const building = `while its engine is built${reason ? `, because ${reason}` : ''}${progress ? ` (${describeProgress(progress)})` : ''}`;
  return [
    {
      cause: 'cpu_fallback',
      camera: null,
      values: { build_s: progress?.elapsed_s ?? null, expected_s: progress?.expected_s ?? null },
      evidence: `The model runs on the CPU${error ? `, because ${error}` : ` ${building}`}.`,
      remedy: remedy
        ? asSentence(remedy)
        : 'Wait: the GPU takes over by itself. `steadyframe engine build` does this ahead of time.',
    },
  ];
}
