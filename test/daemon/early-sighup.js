// Given to --import, it sends the process a SIGHUP just as the command's modules begin to load.
import { register } from 'node:module';
import { isMainThread } from 'node:worker_threads';

if (isMainThread) register(import.meta.url);

export function resolve(specifier, context, next) {
  if (specifier.endsWith('cli/main.js')) process.kill(process.pid, 'SIGHUP');
  return next(specifier, context);
}
