import { problemOf } from '../common/errors.js';
import { serveRequest } from '../common/subprocess/worker-server.js';
import { loadAddon } from '../vision/addon.js';
import { identifyGpu } from '../vision/networks/gpu.js';
import { checkEngine, dryRunCheck, loadEngine } from './check.js';
import { readOnnxFacts } from './onnx-facts.js';

// The entry point of the process that `callEngineWorker` starts.

const HANDLERS = {
  probe: async ({ file, inputSize }: { file: string; inputSize: string }) => {
    const onnx = await readOnnxFacts(file, inputSize);
    return identifyGpu(loadAddon(), 'tensorrt').then(
      (gpu) => ({ gpu, onnx }),
      (error) => ({ noGpu: problemOf(error) }),
    );
  },
  load: loadEngine,
  dryRun: dryRunCheck,
  check: checkEngine,
};

export type Handlers = typeof HANDLERS;

serveRequest(HANDLERS);
