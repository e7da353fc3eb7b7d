import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { stopYoungSpaceGrowing } from '../common/heap.js';
import { faultOf } from './faults.js';
import type { StoreRequest, StoreResponse } from './protocol.js';

/** By default, V8 lets a thread's garbage grow to tens of megabytes. */
const HEAP_LIMITS = { maxYoungGenerationSizeMb: 1, maxOldGenerationSizeMb: 16 };

/** Runs the database in a worker thread, because one write to a memory card can take seconds. */
export class StoreWorkerClient {
  private worker: Worker | null = null;

  constructor(private readonly file: string | null) {}

  /** Send one request at a time. If the thread dies, the response reports it and the next request starts a new one. */
  async send(request: StoreRequest): Promise<StoreResponse> {
    try {
      this.worker ??= new Worker(new URL('./worker.js', import.meta.url), {
        workerData: this.file,
        execArgv: [],
        env: {},
        resourceLimits: HEAP_LIMITS,
      })
        .once('online', stopYoungSpaceGrowing)
        .on('error', () => this.terminate());
      this.worker.postMessage(request);
      const [response] = await once(this.worker, 'message');
      return response;
    } catch (error) {
      return { saved: false, contents: null, fault: faultOf(error, this.file ?? ':memory:') };
    }
  }

  terminate(): void {
    void this.worker?.terminate();
    this.worker = null;
  }
}
