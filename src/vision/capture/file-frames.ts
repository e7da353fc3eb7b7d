import { EventEmitter, on } from 'node:events';
import { type Problem, problemOf, UserError } from '../../common/errors.js';
import type { CaptureEvent, CaptureFault, ElementSpec, NativeResult, RawImage } from '../addon.js';
import type { Detector } from '../detector/detector.js';
import { isImageFile } from '../images/image-file.js';
import { anotherPipelineMayWork, explainFault, explainTruncation, unexpectedEnd } from './faults.js';
import { imageFileCandidate } from './image-route.js';
import { type Candidate, hasNvidiaDecoder, videoFileCandidates } from './pipelines.js';

export interface FileFrame {
  result: NativeResult;
  /** A copy of the frame. It can be asked for until the next frame is. */
  picture(): RawImage;
}

const TIMEOUT_MS = 20_000;

interface Ending {
  frames: number;
  fault: CaptureFault | null;
  playedFraction?: number;
}

function fileError(path: string, { cause, fix }: Problem): UserError {
  return new UserError('bad_source', `${path}: ${cause}`, fix);
}

async function* play(detector: Detector, route: Candidate): AsyncGenerator<FileFrame, Ending> {
  const { addon, loop, listeners } = detector;
  const camera = loop.addCamera({ minIntervalMs: 0, triggered: false });
  const emitter = new EventEmitter();
  const news = on(emitter, 'news') as AsyncIterableIterator<[CaptureEvent | { type: 'result'; result: NativeResult }]>;
  listeners.set(camera, (result) => emitter.emit('news', { type: 'result', result }));
  const spec = {
    pipeline: route.pipeline,
    rotateDeg: 0,
    firstFrameTimeoutMs: TIMEOUT_MS,
    silenceTimeoutMs: TIMEOUT_MS,
    lockStep: true,
  };
  const capture = new addon.Capture(spec, loop, camera, (event) => {
    emitter.emit('news', event);
  });

  const ending: Ending = { frames: 0, fault: null };
  let closed = false;
  const next = async () => (await news.next()).value[0];
  try {
    capture.permitFrame();
    while (!closed || ending.frames < loop.counters(camera).frames) {
      const item = await next();
      if (item.type === 'failed') ending.fault = item;
      if (item.type === 'ended') ending.playedFraction = item.playedFraction;
      if (item.type === 'closed') closed = true;
      if (item.type !== 'result') continue;
      yield { result: item.result, picture: () => capture.lastImage() };
      ending.frames++;
      capture.permitFrame();
    }
    if (ending.frames === 0) ending.fault ??= unexpectedEnd('it holds no whole picture', true);
    return ending;
  } finally {
    capture.stop();
    while (!closed) closed = (await next()).type === 'closed';
    listeners.delete(camera);
    loop.removeCamera(camera);
  }
}

/** The ways to play an image or a video file once. `after` are elements to put after the decoder. */
export async function candidatesForFile(path: string, useNvidia: boolean, after: ElementSpec[]): Promise<Candidate[]> {
  if (!isImageFile(path)) return videoFileCandidates(path, useNvidia, after);
  try {
    return [await imageFileCandidate(path, after)];
  } catch (error) {
    throw fileError(path, problemOf(error));
  }
}

/** Every frame of a picture or a video, with its boxes. `convert` are elements to put after the decoder. */
export async function* framesOfFile(
  detector: Detector,
  path: string,
  convert: ElementSpec[] = [],
): AsyncGenerator<FileFrame> {
  const routes = await candidatesForFile(path, hasNvidiaDecoder(detector.addon.hasElement), convert);
  for (const route of routes) {
    const { frames, fault, playedFraction } = yield* play(detector, route);
    if (playedFraction && !fault) throw fileError(path, explainTruncation(playedFraction));
    if (!fault) return;
    if (frames > 0 || route === routes.at(-1) || !anotherPipelineMayWork(fault)) {
      throw fileError(path, explainFault({ kind: 'file', path }, fault));
    }
  }
}
