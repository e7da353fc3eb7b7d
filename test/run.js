// Runs the test files and folders that are named, or else all. tap's own command would load every file, and every Node.js
// process below it, through hooks for TypeScript, mocks and coverage, which cost seconds each time and catch signals.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { packagePath } from '../dist/common/package.js';

const FILE_TIMEOUT_S = 600;

/** These start first, so that no core is idle while the last of them ends. */
const LONGEST = [
  'test/cli/accuracy.test.js',
  'test/cli/doctor/command.test.js',
  'test/engines/daemon.test.js',
  'test/health/daemon.test.js',
  'test/cli/selftest/command.test.js',
];

function filesIn(path) {
  if (path.endsWith('.js')) return path;
  const names = readdirSync(packagePath(path), { recursive: true }).filter((name) => name.endsWith('.test.js'));
  return names.sort().map((name) => join(path, name));
}

// The first holds the hooks. Node.js reads the second at every start, and no test leaves this machine.
const UNSET = ['--unset=NODE_OPTIONS', '--unset=NODE_EXTRA_CA_CERTS'];

t.setTimeout(0);
// More than two cores' worth, as many tests mostly wait.
t.jobs = 3;
const named = process.argv.slice(2);
for (const file of new Set((named.length > 0 ? named : [...LONGEST, 'test']).flatMap(filesIn))) {
  const args = [...UNSET, `TAP_TIMEOUT=${FILE_TIMEOUT_S}`, process.execPath, file];
  t.spawn('env', args, { cwd: packagePath(''), timeout: 1000 * FILE_TIMEOUT_S }, file);
}
