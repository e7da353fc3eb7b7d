import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import t from 'tap';
import { packagePath } from '../../dist/common/package.js';

t.test('memory, threads and descriptors stay flat over reconnects', async (t) => {
  const script = [packagePath('bench/reconnects.js'), '30', '--json'];
  const samples = (await promisify(execFile)(process.execPath, script)).stdout.trim().split('\n').map(JSON.parse);
  // The least of three, since threads and sockets take a moment to go.
  const least = (some, key) => Math.min(...some.map((sample) => sample[key]));
  const growth = (key) => least(samples.slice(-3), key) - least(samples.slice(1, 4), key);
  t.ok(growth('connected') >= 18 && growth('lost') >= 18);
  t.ok(growth('descriptors') <= 2, `descriptors: ${growth('descriptors')}`);
  t.ok(growth('threads') <= 4, `threads: ${growth('threads')}`);
  // One frame kept from each connection would be 25 MB.
  t.ok(growth('rss_mb') < 15, `memory: ${growth('rss_mb')} MB`);
});
