import { execFileSync } from 'node:child_process';
import { renameSync, writeFileSync } from 'node:fs';
import { constants } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { scratchFolder } from '../support/cli.js';

/** A stand-in for a slow or failing memory card, for the processes that are started with `env`. */
export function faultyDisk(t) {
  const folder = scratchFolder(t);
  const [library, control] = [join(folder, 'faulty-disk.so'), join(folder, 'fault')];
  execFileSync('cc', ['-shared', '-fPIC', '-o', library, fileURLToPath(new URL('faulty-disk.c', import.meta.url))]);
  const set = (fault) => {
    writeFileSync(`${control}.new`, fault);
    renameSync(`${control}.new`, control);
  };
  return {
    env: { LD_PRELOAD: library, FAULTY_DISK: control },
    slow: (delayMs) => set(`slow ${delayMs}`),
    hang: () => set('hang'),
    fail: (code) => set(`fail ${constants.errno[code]}`),
    mend: () => set(''),
  };
}
