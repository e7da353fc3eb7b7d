import { LOAD_LIMITS } from '../common/subprocess/hang-detector.js';
import { workerClient } from '../common/subprocess/worker-client.js';
import type { Questions } from './worker.js';

export const callEngineWorker = workerClient<Questions>('engines/worker.js', LOAD_LIMITS);
