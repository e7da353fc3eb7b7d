import { execFileSync, spawnSync } from 'node:child_process';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { packagePath } from '../../dist/common/package.js';
import { scratchFolder } from '../support/cli.js';
import { installedPackages, LICENCES_FILE, MANIFEST, withCurrentTable } from './licences.js';

const PERMISSIVE = ['0BSD', 'Apache-2.0', 'BlueOak-1.0.0', 'BSD-2-Clause', 'BSD-3-Clause', 'ISC', 'MIT'];

const { '': root, ...locked } = JSON.parse(readFileSync(packagePath('package-lock.json'), 'utf8')).packages;

t.test('the pack has all that builds and runs, and nothing built for this machine', async (t) => {
  const [{ files }] = JSON.parse(execFileSync('npm', ['pack', '--dry-run', '--json'], { cwd: packagePath('') }));
  const paths = files.map(({ path }) => path);
  const needed = [
    MANIFEST.bin.steadyframe,
    MANIFEST.scripts.install,
    ...['CMakeLists.txt', 'native/CMakeLists.txt', 'scripts/build-native.sh', 'tsconfig.json', 'src/api.ts'],
    ...['dist/cli/main.js', 'dist/api.js', 'dist/api.d.ts', 'assets/test-scene.onnx', 'LICENSE'],
  ];
  t.strictSame(
    needed.filter((path) => !paths.includes(path)),
    [],
  );
  // The absence of install.sh is how a copy knows that it came from npm.
  const unwanted = /^(install\.sh|test\/|bench\/|build\/)|node_modules|tsbuildinfo|\.(node|so|pyc)$/;
  t.strictSame(
    paths.filter((path) => unwanted.test(path)),
    [],
  );
});

t.test('every dependency is locked to a version and a checksum, on no particular registry', async (t) => {
  t.strictSame([root.dependencies, root.devDependencies], [MANIFEST.dependencies, MANIFEST.devDependencies]);
  const isLoose = ([, { version, integrity, resolved }]) => !version || !integrity?.startsWith('sha512-') || resolved;
  t.strictSame(Object.entries(locked).filter(isLoose), []);
  for (const name of MANIFEST.lateDependencies) {
    t.equal(MANIFEST.devDependencies[name], locked[`node_modules/${name}`].version, `${name} is pinned`);
  }
});

t.test('no package that npm installs by itself has an install script', async (t) => {
  t.strictSame(
    Object.entries(locked).filter(([, { dev, hasInstallScript }]) => hasInstallScript && !dev),
    [],
  );
});

t.test('the licences are listed, and permissive but for libvips', async (t) => {
  const packages = installedPackages();
  const isPermissive = ({ license = '' }) => license.split(/[()]| OR /).some((each) => PERMISSIVE.includes(each));
  t.strictSame(
    packages.filter((each) => !isPermissive(each)).map(({ name }) => name),
    ['@img/sharp-libvips-linux-arm64', '@img/sharp-libvips-linux-x64'],
  );
  const listed = readFileSync(LICENCES_FILE, 'utf8');
  t.match(listed, 'onnxruntime-common');
  t.equal(listed, withCurrentTable(listed, packages), 'if not, run node test/package/licences.js');
});

t.test('the install script', async (t) => {
  const copy = scratchFolder(t);
  for (const path of ['bin', 'scripts', 'package.json'])
    cpSync(packagePath(path), join(copy, path), { recursive: true });
  // With no folder of .pc files, pkg-config finds no GStreamer.
  const options = { env: { ...process.env, PKG_CONFIG_LIBDIR: copy, PKG_CONFIG_PATH: '' }, encoding: 'utf8' };
  t.match(
    spawnSync(process.execPath, [join(copy, MANIFEST.bin.steadyframe), 'demo'], options),
    { status: 1, stdout: /^$/, stderr: /^steadyframe: error: GStreamer's development .* apt-get install .*-dev/ },
    'is run by the first command of an unbuilt copy, and names what is missing',
  );
  writeFileSync(join(copy, 'install.sh'), '');
  t.match(
    spawnSync(join(copy, MANIFEST.scripts.install), options),
    { status: 0, stderr: /^$/ },
    'leaves a checkout to install.sh',
  );
});
