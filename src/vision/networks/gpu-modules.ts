import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { UserError } from '../../common/errors.js';
import { BUILD_COMMAND } from '../../common/package.js';
import { BUILD_DIR } from '../addon.js';

export type GpuBackend = 'tensorrt' | 'torch';

export const LIBRARY_OF = { tensorrt: 'TensorRT', torch: 'PyTorch for CUDA' };

export function gpuModulePath(name: GpuBackend | 'nvmm'): string {
  return join(process.env.STEADYFRAME_MODULE_DIR ?? BUILD_DIR, `steadyframe_${name}.so`);
}

export function isBuilt(backend: GpuBackend): boolean {
  return existsSync(gpuModulePath(backend));
}

export function notBuilt(backend: GpuBackend): UserError {
  const fix = `install CUDA and ${LIBRARY_OF[backend]} and run ${BUILD_COMMAND}, or use an .onnx model on the CPU`;
  return new UserError('bad_model', `the ${backend} backend is not built`, fix);
}
