import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

const SWEEP_EVERY_BYTES = 512 * 1024;

let collect: ((options: { type: 'minor' }) => void) | undefined;
let unsweptBytes = 0;

/**
 * V8 sizes its heap for a machine with memory to spare, and would let some 20 MB of garbage gather in a daemon that
 * keeps little. On a Jetson that memory is also the GPU's. Set here, it holds however the daemon was started.
 */
export function keepHeapSmall(): void {
  setFlagsFromString('--optimize-for-size');
  stopYoungSpaceGrowing();
}

/** V8 undoes this for the whole process whenever a thread is started. */
export function stopYoungSpaceGrowing(): void {
  setFlagsFromString('--semi-space-growth-factor=1');
}

/**
 * To be told of buffers that are about to be made and soon dropped. Their bytes lie outside the heap, so V8 would let
 * some 10 MB of them gather. This frees the last ones first, with a collection of the young space alone.
 */
export function makeRoomFor(bytes: number): void {
  unsweptBytes += bytes;
  if (unsweptBytes < SWEEP_EVERY_BYTES) return;
  unsweptBytes = 0;
  if (!collect) {
    setFlagsFromString('--expose-gc');
    collect = runInNewContext('gc');
  }
  collect?.({ type: 'minor' });
}
