import { execFileSync } from 'node:child_process';
import { renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { scratchFolder } from './cli.js';

/** Compiles a C file into a library for LD_PRELOAD. It takes any orders, given by `order`, from the file in `variable`. */
export function preload(t, sourceUrl, variable) {
  const folder = scratchFolder(t);
  const [library, orders] = [join(folder, 'preload.so'), join(folder, 'orders')];
  execFileSync('cc', ['-shared', '-fPIC', '-o', library, fileURLToPath(sourceUrl)]);
  return {
    env: { LD_PRELOAD: library, ...(variable && { [variable]: orders }) },
    order(text) {
      writeFileSync(`${orders}.new`, text);
      renameSync(`${orders}.new`, orders);
    },
  };
}
