import { EXIT_FAILURE, messageOf, UserError } from '../errors.js';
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
export type Reply = { answer: unknown } | { error: string; exitCode: number };

function reply(message: Reply): void {
  // An ordinary exit runs libraries' destructors, which can hang.
  process.send?.(message, undefined, undefined, () => process.kill(process.pid, 'SIGKILL'));
}

function refuse(error: unknown): void {
  reply({ error: messageOf(error), exitCode: error instanceof UserError ? error.exitCode : EXIT_FAILURE });
}

process.on('uncaughtException', refuse);
process.once('message', (about) => {
  QUESTIONS[process.argv[2] as keyof Questions](about as never).then((answer) => reply({ answer }), refuse);
});
