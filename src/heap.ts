import { setFlagsFromString } from 'node:v8';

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
