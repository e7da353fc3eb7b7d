import type { Backend } from '../../common/types/model.js';
import type { NetworkInfo } from '../../models/tensors.js';
import type { Loop, LoopOptions } from '../addon.js';

/** A loaded model on its back end, before it is known to be a detector. */
export interface Network extends NetworkInfo {
  backend: Backend;
  /** What it runs on, in words. */
  device: string;
  libraryVersion?: string;
  metadata: Map<string, string>;
  createLoop(options: Pick<LoopOptions, 'spec' | 'onResults' | 'onFailure'>): Loop;
  /** The network alone, back to back, in milliseconds. */
  timeBare(loop: Loop, runs: number): Promise<number[]>;
  /** Frees its memory at once, when no loop uses it any more. */
  release?(): Promise<void>;
}
