// Writes docs/licences.md's table from the lock file. After changing a dependency: node test/package/licences.js
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { packagePath } from '../../dist/common/package.js';

export const LICENCES_FILE = packagePath('docs/licences.md');
export const MANIFEST = JSON.parse(readFileSync(packagePath('package.json'), 'utf8'));

/** sharp has a package for each platform, and npm takes only the one that fits. */
function isForOurPlatforms({ name, os = ['linux'], cpu = ['x64'], libc = ['glibc'] }) {
  const isWebAssembly = name.includes('wasm32') || name.startsWith('@emnapi/');
  const hasOurs = cpu.includes('x64') || cpu.includes('arm64');
  return hasOurs && os.includes('linux') && libc.includes('glibc') && !isWebAssembly;
}

/** Every package that an install brings. */
export function installedPackages() {
  const direct = [':root > .prod', ...MANIFEST.lateDependencies.map((name) => `:root > #${name}`)];
  const query = direct.flatMap((selector) => [selector, `${selector} *`]).join(', ');
  return JSON.parse(execFileSync('npm', ['query', '--package-lock-only', query], { cwd: packagePath('') })).filter(
    isForOurPlatforms,
  );
}

export function withCurrentTable(markdown, packages) {
  const rows = [...new Set(packages.map(({ license }) => license))].sort().map((licence) => {
    const names = new Set(packages.filter(({ license }) => license === licence).map(({ name }) => name));
    return `| ${licence} | ${[...names].sort().join(', ')} |`;
  });
  const table = ['| Licence | Packages |', '| --- | --- |', ...rows].join('\n');
  return markdown.replace(/(?<=<!-- packages -->\n).*(?=<!-- end -->)/s, `${table}\n`);
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  writeFileSync(LICENCES_FILE, withCurrentTable(readFileSync(LICENCES_FILE, 'utf8'), installedPackages()));
}
