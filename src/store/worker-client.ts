import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { stopYoungSpaceGrowing } from '../common/heap.js';
import { troubleOf } from './faults.js';
import type { Reply, Request } from './protocol.js';

/** Left alone, V8 would let a thread's garbage grow to tens of megabytes. */
const HEAP_LIMITS = { maxYoungGenerationSizeMb: 1, maxOldGenerationSizeMb: 16 };

/** The thread that does all the waiting for the disk: one write to a memory card can take seconds. */
export class StoreWorkerClient {
  private worker: Worker | null = null;

  constructor(private readonly file: string | null) {}

  /** One request at a time. A thread that dies is reported in the reply, and replaced at the next request. */
  async send(request: Request): Promise<Reply> {
    try {
      this.worker ??= new Worker(new URL('./worker.js', import.meta.url), {
        workerData: this.file,
        execArgv: [],
        env: {},
        resourceLimits: HEAP_LIMITS,
      })
        .once('online', stopYoungSpaceGrowing)
        .on('error', () => this.end());
      this.worker.postMessage(request);
      const [reply] = await once(this.worker, 'message');
      return reply;
    } catch (error) {
      return { saved: false, contents: null, trouble: troubleOf(error, this.file ?? ':memory:') };
    }
  }

  end(): void {
    void this.worker?.terminate();
    this.worker = null;
  }
}
