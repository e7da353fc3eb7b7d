import { serveRequest } from '../../common/subprocess/worker-server.js';
import { reportOnModel } from './report.js';

// The entry point of the process in which `model inspect` loads a model on the GPU, which may crash or hang it.

const QUESTIONS = { inspect: reportOnModel };

export type Questions = typeof QUESTIONS;

serveRequest(QUESTIONS);
