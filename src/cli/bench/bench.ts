import type { Settings } from '../../config/settings.js';
import type { RawImage } from '../../vision/addon.js';
import { measureWake } from '../../vision/detector/wake-choice.js';
import { type Contender, loopRun, type Replay, remedyLadder } from './contenders.js';
import { measureCameras, measureCreep, measureGaps, type Session } from './measure.js';
import { BENCH_SIZE } from './pictures.js';
import type { BenchReport } from './report.js';

export interface BenchPlan {
  pictures: RawImage[];
  pictureSource: 'files' | 'test scene';
  gapsMs: number[];
  busyGap: boolean;
  /** For each remedy at each gap. */
  seconds: number;
  wake: Settings['latency']['wake'];
  longSeconds?: number;
  cameras?: number;
  /** Other loops to measure in the same turns. */
  peers?(wake: BenchReport['wake']): Contender[];
}

export async function runBench(session: Session, plan: BenchPlan): Promise<BenchReport> {
  const { detector, onProgress } = session;
  const { pictures, longSeconds, cameras } = plan;
  const replay: Replay = { detector, pictures, busyGap: plan.busyGap };
  if (plan.wake === 'auto') onProgress('choosing the wake-up, as the daemon does');
  const wake = plan.wake === 'auto' ? (await measureWake(detector)).choice.mode : plan.wake;

  const contenders = [...remedyLadder(replay, wake), ...(plan.peers?.(wake) ?? [])];
  const { floor, rows } = await measureGaps(session, contenders, plan.gapsMs, plan.seconds);
  if (cameras) onProgress(`${cameras} cameras at once`);
  const manyCameras = cameras ? await measureCameras(replay, cameras, plan.seconds, wake) : null;
  const creep = longSeconds ? await measureCreep(session, loopRun(replay, 'graph', wake), longSeconds) : null;

  const described = {
    ...BENCH_SIZE,
    format: pictures[0]?.format ?? '',
    count: pictures.length,
    source: plan.pictureSource,
  };
  return {
    model: detector.model,
    backend: detector.backend,
    device: detector.device,
    pictures: detector.model.family === null ? null : described,
    gap_kind: plan.busyGap ? 'busy' : 'sleep',
    wake,
    floor,
    rows,
    creep,
    many_cameras: manyCameras,
  };
}
