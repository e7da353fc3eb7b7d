// The real daemon on a real file system that fills up or is read-only. It mounts one in a namespace of its own.
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { scratchFolder, startDaemon } from '../support/cli.js';
import { startMosquitto } from '../support/mosquitto.js';
import { spawnWithPrivateMounts } from '../support/private-mounts.js';
import { until } from '../support/wait.js';

const MOUNT = ['-t', 'tmpfs', '-o', 'size=4m', 'card'];

async function startOn(t, folder) {
  const cameras = { gate: { source: 'test://', width: 320, height: 240, fps: 10 } };
  const daemon = await startDaemon(t, await startMosquitto(t), { cameras, state_dir: folder });
  const event = (type) =>
    daemon.payloads('events').find((each) => each.type === type && each.finding.cause === 'storage');
  return {
    async expectFinding(evidence) {
      t.match((await until('the finding', () => event('finding_raised'))).finding.evidence, evidence);
      const frames = daemon.detections('gate').length;
      await until('detections', () => daemon.detections('gate').length > frames);
    },
    async expectRecovery() {
      await until('its end', () => event('finding_cleared'));
      daemon.child.kill();
      t.match(await daemon.ended, { status: 0, stderr: 'is working again' });
      t.ok(readFileSync(join(folder, 'steadyframe.db')).length > 0);
    },
    streaming: () => until('detections', () => daemon.detections('gate').length > 0),
  };
}

function mountCard(t) {
  const folder = scratchFolder(t);
  execFileSync('mount', [...MOUNT, folder]);
  t.teardown(() => execFileSync('umount', ['--lazy', folder]));
  return folder;
}

function testOnCards() {
  t.jobs = 2;
  t.test('a disk that fills up', async (t) => {
    const folder = mountCard(t);
    const daemon = await startOn(t, folder);
    await daemon.streaming();
    t.throws(() => writeFileSync(join(folder, 'filler'), Buffer.alloc(5e6)), { code: 'ENOSPC' });
    await daemon.expectFinding(/is full/);
    rmSync(join(folder, 'filler'));
    await daemon.expectRecovery();
  });

  t.test('a disk that is read-only from the start', async (t) => {
    const folder = mountCard(t);
    execFileSync('mount', ['-o', 'remount,ro', folder]);
    const daemon = await startOn(t, folder);
    await daemon.expectFinding(/cannot be written \(EROFS\)/);
    execFileSync('mount', ['-o', 'remount,rw', folder]);
    await daemon.expectRecovery();
  });
}

if (process.argv[2] === 'inside') {
  testOnCards();
} else {
  t.test('a corrupt database', async (t) => {
    const folder = scratchFolder(t);
    writeFileSync(join(folder, 'steadyframe.db'), 'rubbish '.repeat(1000));
    const daemon = await startOn(t, folder);
    await daemon.expectFinding(/was corrupt, .* kept as .*steadyframe\.db\.corrupt-/);
    rmSync(
      join(
        folder,
        readdirSync(folder).find((name) => name.includes('corrupt')),
      ),
    );
    await daemon.expectRecovery();
  });

  spawnWithPrivateMounts(t, import.meta.url, MOUNT, 'cards');
}
