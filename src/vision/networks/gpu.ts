import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf, UserError } from '../../errors.js';
import type { Size } from '../../model/tensors.js';
import { type Addon, BUILD_DIR } from '../addon.js';
import type { Network } from './network.js';

const LIBRARY_OF = { tensorrt: 'TensorRT', torch: 'PyTorch for CUDA' };

function attempt<T>(action: () => T, explain: (reason: string) => string): T {
  try {
    return action();
  } catch (error) {
    throw new UserError(explain(messageOf(error).trim().split('\n')[0] ?? ''));
  }
}

export function gpuModulePath(name: 'tensorrt' | 'torch' | 'nvmm'): string {
  return join(process.env.STEADYFRAME_MODULE_DIR ?? BUILD_DIR, `steadyframe_${name}.so`);
}

export function loadOnGpu(addon: Addon, backend: 'tensorrt' | 'torch', file: string, inputSize: Size | null): Network {
  const module = gpuModulePath(backend);
  if (!existsSync(module)) {
    throw new UserError(
      `the ${backend} back end is not built; install CUDA and ${LIBRARY_OF[backend]} and run ./install.sh build, ` +
        'or use an .onnx model on the CPU',
    );
  }
  if (backend === 'torch' && !inputSize) {
    throw new UserError(
      `model ${file} does not state its input size; set model.input_size or --input-size, as 640x640`,
    );
  }
  const device = attempt(
    () => addon.gpuDeviceName(module),
    (reason) => `the ${backend} back end cannot start (${reason}); check the NVIDIA driver and ${LIBRARY_OF[backend]}`,
  );
  const gpuModel = attempt(
    () => new addon.GpuModel(module, file, inputSize),
    (reason) => `model ${file} does not load (${reason}); copy or export it again`,
  );
  return {
    ...gpuModel.describe(),
    device,
    metadata: new Map(),
    createLoop: (options) => new addon.Loop({ ...options, gpuModel }),
    timeBare: (loop, runs) => loop.timeBareNetwork(runs),
  };
}
