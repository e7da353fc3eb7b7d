import { answer } from '../engine/answer.js';
import { reportOnModel } from './inspect-report.js';

// The entry point of the process in which `model inspect` loads a model on the GPU, which may crash or hang it.

const QUESTIONS = { inspect: reportOnModel };

export type Questions = typeof QUESTIONS;

answer(QUESTIONS);
