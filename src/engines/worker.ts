import { messageOf } from '../common/errors.js';
import { serveRequest } from '../common/subprocess/worker-server.js';
import { loadAddon } from '../vision/addon.js';
import { identifyGpu } from '../vision/networks/gpu.js';
import { checkEngine, loadEngine, rehearseCheck } from './check.js';
import { readOnnxFacts } from './onnx-facts.js';

// The entry point of the process behind `ask`.

const QUESTIONS = {
  survey: async ({ file, inputSize }: { file: string; inputSize: string }) => {
    const onnx = await readOnnxFacts(file, inputSize);
    return identifyGpu(loadAddon(), 'tensorrt').then(
      (gpu) => ({ gpu, onnx }),
      (error) => ({ noGpu: messageOf(error) }),
    );
  },
  load: loadEngine,
  rehearse: rehearseCheck,
  check: checkEngine,
};

export type Questions = typeof QUESTIONS;

serveRequest(QUESTIONS);
