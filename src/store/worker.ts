import { parentPort, workerData } from 'node:worker_threads';
import { monotonicMs } from '../clock.js';
import { readBootId } from './age-clock.js';
import { Keeper } from './keeper.js';
import type { Request } from './protocol.js';

const keeper = new Keeper(workerData, { bootId: readBootId(), monotonicMs });

parentPort?.on('message', (request: Request) => parentPort?.postMessage(keeper.handle(request)));
