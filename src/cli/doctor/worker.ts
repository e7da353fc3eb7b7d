import { serveRequest } from '../../common/subprocess/worker-server.js';
import { loadAddon } from '../../vision/addon.js';

// The worker process in which `doctor` loads one native library, because that may crash or hang.

const HANDLERS = {
  addon: async () => Boolean(loadAddon()),
  onnxruntime: async () => (await import('onnxruntime-node')).env.versions.node ?? '',
  gpu: async ([module = '']: string[]) => (await loadAddon().identifyGpu(module)).name,
  missingElements: async (factories: string[]) => factories.filter((factory) => !loadAddon().hasElement(factory)),
};

export type Requests = typeof HANDLERS;

serveRequest(HANDLERS);
