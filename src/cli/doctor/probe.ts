import { writeSync } from 'node:fs';
import { firstLine } from '../../common/errors.js';
import { loadAddon } from '../../vision/addon.js';

// The entry point of a process that loads one native library for `doctor`, and may crash or hang in its place.

const HANDLERS = {
  addon: () => Boolean(loadAddon()),
  onnxruntime: async () => (await import('onnxruntime-node')).env.versions.node ?? '',
  gpu: async ([module = '']: string[]) => (await loadAddon().identifyGpu(module)).name,
  missingElements: (factories: string[]) => factories.filter((factory) => !loadAddon().hasElement(factory)),
};

export type Requests = typeof HANDLERS;

const [question, ...args] = process.argv.slice(2);
let reply: object;
try {
  reply = { answer: await HANDLERS[question as keyof Requests](args) };
} catch (error) {
  reply = { error: firstLine(error) };
}
// Libraries print too, so the reply has a mark and a line of its own.
writeSync(1, `\nprobe: ${JSON.stringify(reply)}\n`);
// An ordinary exit runs their destructors, which can hang.
process.kill(process.pid, 'SIGKILL');
