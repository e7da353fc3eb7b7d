import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import t from 'tap';
import { ProcessMeter } from '../../dist/health/process-meter.js';
import { until } from '../support/wait.js';

const [, CORE] = /Cpus_allowed_list:\s*(\d+)/.exec(readFileSync('/proc/self/status', 'utf8'));

function start(t, ...command) {
  const child = spawn('taskset', ['-c', CORE, ...command], { stdio: 'ignore' });
  t.teardown(() => child.kill('SIGKILL'));
  return { child, pid: child.pid, threadIds: [child.pid] };
}

const skip = !existsSync('/proc/self/schedstat') && 'this kernel has no schedstat';

t.test('it sees a process work, and wait for a core that it shares', { skip }, async (t) => {
  const [ours] = [1, 2].map(() => start(t, 'sh', '-c', 'while :; do :; done'));
  const meter = new ProcessMeter();
  t.equal(await meter.read(ours), null, 'the first reading has nothing to go by');
  const usage = await until('both', async () => {
    const read = await meter.read(ours);
    return read.waitedMs > 0 && read.cores > 0 && read;
  });
  t.match(usage, { majorFaults: Number });
});

t.test('what cannot be read is unknown, and another process starts from zero', async (t) => {
  const [first, second] = [1, 2].map(() => start(t, 'sleep', '60'));
  const meter = new ProcessMeter();
  await meter.read(first);
  t.equal(await meter.read(second), null);
  t.equal((await meter.read({ ...second, threadIds: [first.pid] })).waitedMs, null);
  second.child.kill('SIGKILL');
  await once(second.child, 'exit');
  t.equal(await meter.read(second), null);
});
