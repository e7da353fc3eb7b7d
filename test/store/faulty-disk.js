import { constants } from 'node:os';
import { preload } from '../support/preload.js';

/** A stand-in for a slow or failing memory card, for the processes that are started with `env`. */
export function faultyDisk(t) {
  const { env, order } = preload(t, new URL('faulty-disk.c', import.meta.url), 'FAULTY_DISK');
  return {
    env,
    slow: (delayMs) => order(`slow ${delayMs}`),
    hang: () => order('hang'),
    fail: (code) => order(`fail ${constants.errno[code]}`),
    killAt: (step) => order(`kill ${step}`),
    recover: () => order(''),
  };
}
