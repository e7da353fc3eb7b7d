import { parentPort, workerData } from 'node:worker_threads';
import { monotonicMs } from '../common/time.js';
import { readBootId } from './age-clock.js';
import { DatabaseManager } from './database-manager.js';
import type { Request } from './protocol.js';

const keeper = new DatabaseManager(workerData, { bootId: readBootId(), monotonicMs });

parentPort?.on('message', (request: Request) => parentPort?.postMessage(keeper.handle(request)));
