import { serveRequest } from '../../common/subprocess/worker-server.js';
import { reportOnModel } from './report.js';

// The worker process in which `model inspect` loads a model on the GPU, because that may crash or hang.

const HANDLERS = { inspect: reportOnModel };

export type Requests = typeof HANDLERS;

serveRequest(HANDLERS);
