import { LOAD_LIMITS } from '../common/subprocess/hang-detector.js';
import { workerClient } from '../common/subprocess/worker-client.js';
import type { Handlers } from './worker.js';

export const callEngineWorker = workerClient<Handlers>('engines/worker.js', LOAD_LIMITS);
