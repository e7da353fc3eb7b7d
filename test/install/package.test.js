import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { scratchFolder } from '../support/cli.js';
import { REPOSITORY } from './checkout.js';

// `install.sh package` would also rebuild the files that the other tests are using.
const GATHER = `set -euo pipefail; ROOT=$PWD
  for part in report npm-packages layout platform package; do source "scripts/install/$part.sh"; done
  make_package`;

t.test('the gathered release is pruned, and runs away from the checkout', async (t) => {
  const home = scratchFolder(t);
  const release = join(home, 'my release');
  const gathered = join(REPOSITORY, 'build/package');
  execFileSync('bash', ['-c', GATHER], { cwd: REPOSITORY, stdio: 'pipe' });
  cpSync(gathered, release, { recursive: true });
  rmSync(gathered, { recursive: true });

  const has = (path) => existsSync(join(release, path));
  const unwanted = ['tap', 'typescript', '@biomejs', 'cmake-js', 'better-sqlite3/deps'];
  t.strictSame([...unwanted.map((name) => `node_modules/${name}`), 'src', 'test'].filter(has), []);
  const binaries = readdirSync(join(release, 'node_modules/onnxruntime-node/bin'), { recursive: true });
  t.match(
    binaries.filter((path) => path.endsWith('.node')),
    { length: 1, 0: `/linux/${process.arch}/` },
  );

  const run = (program, ...args) =>
    execFileSync(join(release, program), args, { env: { HOME: home }, encoding: 'utf8', stdio: 'pipe' });
  t.match(run('steadyframe', 'demo', '--seconds', '2'), '/cameras/demo/detections');
  t.match(run('steadyframe', 'detect', '--model', 'test-scene', join(release, 'assets/check-photo.jpg')), 'frame 0');
  t.equal(
    run('node/bin/node', join(release, 'dist/service/setup/steps.js'), 'load-addons'),
    '',
    'where 0.1.0 runs them',
  );
  const printHint = `import('${release}/dist/common/package.js').then(({ BUILD_COMMAND }) => console.log(BUILD_COMMAND))`;
  t.equal(run('node/bin/node', '--eval', printHint), 'sudo ./install.sh in a source checkout\n', 'it cannot build');
  const sqlite = `new (require('${release}/node_modules/better-sqlite3'))(':memory:').prepare('select 7').pluck().get()`;
  t.equal(run('node/bin/node', '--print', sqlite), '7\n');
});
