import { EventEmitter, on } from 'node:events';
import { UserError } from '../errors.js';
import type { CaptureEvent, CaptureFault, ElementSpec, NativeResult, Picture } from './addon.js';
import { anotherRouteMayWork, explainFault } from './capture-faults.js';
import type { Detector } from './detector.js';
import { fileRoutes, nvidiaDecodes, type Route } from './pipelines.js';

export interface FileFrame {
  result: NativeResult;
  /** A copy of the frame. It can be asked for until the next frame is. */
  picture(): Picture;
}

const TIMEOUT_MS = 30_000;
const NO_PICTURE: CaptureFault = {
  kind: 'stream',
  message: 'it holds no picture',
  element: '',
  detail: '',
  sourceGaveData: true,
};

/** Gives the fault that ended the route, if one did, and how many frames came first. */
async function* play(
  detector: Detector,
  route: Route,
): AsyncGenerator<FileFrame, { frames: number; fault: CaptureFault | null }> {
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

  let frames = 0;
  let fault: CaptureFault | null = null;
  let closed = false;
  const next = async () => (await news.next()).value[0];
  try {
    capture.permitFrame();
    while (!closed || frames < loop.counters(camera).frames) {
      const item = await next();
      if (item.type === 'failed') fault = item;
      if (item.type === 'closed') closed = true;
      if (item.type !== 'result') continue;
      frames++;
      yield { result: item.result, picture: () => capture.lastPicture() };
      capture.permitFrame();
    }
    return { frames, fault: fault ?? (frames === 0 ? NO_PICTURE : null) };
  } finally {
    capture.stop();
    while (!closed) closed = (await next()).type === 'closed';
    listeners.delete(camera);
    loop.removeCamera(camera);
  }
}

/** Every frame of a picture or a video, with its boxes. `convert` are elements to put after the decoder. */
export async function* framesOfFile(
  detector: Detector,
  path: string,
  convert: ElementSpec[] = [],
): AsyncGenerator<FileFrame> {
  const routes = fileRoutes(path, nvidiaDecodes(detector.addon.hasElement), convert);
  for (const route of routes) {
    const { frames, fault } = yield* play(detector, route);
    if (!fault) return;
    if (frames > 0 || route === routes.at(-1) || !anotherRouteMayWork(fault)) {
      throw new UserError(`${path}: ${explainFault({ kind: 'file', path }, fault)}`);
    }
  }
}
