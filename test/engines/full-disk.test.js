// The cache on a real file system that fills up. It mounts one in a namespace of its own.
import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { spawnWithPrivateMounts } from '../support/private-mounts.js';
import { until } from '../support/wait.js';
import { standInTensorRt } from './stand-ins.js';

const MOUNT = ['-t', 'tmpfs', '-o', 'size=40m', 'card'];

async function fullDisk(t) {
  const device = await standInTensorRt(t);
  const ballast = join(device.stateDir, 'ballast');
  const fill = () => t.throws(() => writeFileSync(ballast, Buffer.alloc(50e6)), { code: 'ENOSPC' });
  mkdirSync(device.stateDir);
  execFileSync('mount', [...MOUNT, device.stateDir]);
  try {
    fill();
    t.match(await device.run(['engine', 'build']), {
      status: 1,
      stderr: /too full for the engine \(0 MB are free.*make room/,
    });
    t.strictSame(device.calls(), [], 'it is seen before the build');

    rmSync(ballast);
    device.hold();
    const build = device.start(['engine', 'build']);
    await until('a build', () => device.calls()[0]);
    fill();
    device.release();
    t.match(await build.ended, { status: 1, stderr: /could not write the engine; make room/ });
    t.strictSame([device.cached('.engine'), readdirSync(join(device.cache, 'work'))], [[], []]);

    rmSync(ballast);
    t.match(await device.run(['engine', 'build']), { status: 0 });
  } finally {
    execFileSync('umount', ['--lazy', device.stateDir]);
  }
}

if (process.argv[2] === 'inside') {
  t.test('a disk that is full before a build, or fills during one', fullDisk);
} else {
  spawnWithPrivateMounts(t, import.meta.url, MOUNT, 'a full disk');
}
