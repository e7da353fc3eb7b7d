import type { WakeMode } from '../../common/types/model.js';
import type { Optimisation, RawImage, ReplayRecord } from '../../vision/addon.js';
import type { Detector } from '../../vision/detector/detector.js';
import { LEAD_IN } from '../../vision/detector/wake-choice.js';

export type Sample = Pick<ReplayRecord['samples'][number], 'totalMs' | 'detections'> &
  Partial<ReplayRecord['samples'][number]>;

/** One way of getting from frames to boxes. */
export interface Contender {
  remedy: string;
  title: string;
  /** Each frame comes `gapMs` after the last one's boxes. */
  run(gapMs: number, frames: number): Promise<Sample[]>;
}

export interface Replay {
  detector: Detector;
  pictures: RawImage[];
  busyGap: boolean;
}

/** The daemon's own frame loop, with the remedies up to this one. */
export function loopRun(
  { detector, pictures, busyGap }: Replay,
  remedy: Optimisation,
  wake: WakeMode,
): Contender['run'] {
  let rotation = pictures;
  return async (gapMs, frames) => {
    const leadIn = wake === 'off' ? [] : [LEAD_IN];
    const { samples } = await detector.loop.replayGaps(rotation, {
      steps: [...leadIn, { optimisation: remedy, wake, frames }],
      gapMs,
      busyGap,
    });
    // Short runs would otherwise see the same few pictures, and find them in cache.
    const next = samples.length % rotation.length;
    rotation = [...rotation.slice(next), ...rotation.slice(0, next)];
    return samples.slice(-frames);
  };
}

/** Each remedy on top of those before it. The wake-up is shown even where it does not help, which is worth knowing. */
export function remedyLadder(replay: Replay, wake: WakeMode): Contender[] {
  const shown = wake === 'off' ? 'tiny' : wake;
  const waking = { remedy: 'wake', title: `+ timed wake-up (${shown})`, run: loopRun(replay, 'graph', shown) };
  if (replay.detector.backend === 'onnxruntime') {
    return [{ remedy: 'plain', title: 'memory allocated once', run: loopRun(replay, 'graph', 'off') }, waking];
  }
  return [
    { remedy: 'pageable', title: 'pageable, allocated per frame', run: loopRun(replay, 'none', 'off') },
    { remedy: 'pinned', title: '+ pinned, allocated once', run: loopRun(replay, 'pinned', 'off') },
    { remedy: 'graph', title: '+ CUDA graph', run: loopRun(replay, 'graph', 'off') },
    waking,
  ];
}
