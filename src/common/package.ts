import { existsSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

/** The absolute path of a file that ships with steadyframe. */
export function packagePath(relative: string): string {
  return fileURLToPath(new URL(`../../${relative}`, import.meta.url));
}

export const VERSION: string = JSON.parse(readFileSync(packagePath('package.json'), 'utf8')).version;

function buildCommand(): string {
  // A release has no sources, so it can only be replaced.
  if (existsSync(packagePath('release.txt'))) return 'sudo ./install.sh in a source checkout';
  return existsSync(packagePath('install.sh')) ? './install.sh build' : 'npm rebuild steadyframe';
}

/** The command that builds this copy again. What npm installs has no install.sh. */
export const BUILD_COMMAND = buildCommand();
