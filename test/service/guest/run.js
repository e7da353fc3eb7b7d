// The service under real systemd, in a Debian 12 guest with a simulated Jetson. As root, after ./install.sh test:
//   node test/service/guest/run.js [--work FOLDER] [--resume] [STEP...]
// It needs debootstrap, qemu-system-x86 and rsync. --resume boots the disk as the last run left it.
import { execFileSync } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { runScript } from '../../../bench/script.js';
import { startMosquitto } from '../../support/mosquitto.js';
import { Guest } from './guest.js';
import { STEPS } from './steps.js';

const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: { work: { type: 'string', default: join(tmpdir(), 'guest') }, resume: { type: 'boolean' } },
});
const work = resolve(flags.work);
const names = positionals.length > 0 ? positionals : Object.keys(STEPS);
const unknown = names.find((name) => !Object.hasOwn(STEPS, name));
if (unknown) throw new Error(`there is no step ${unknown}; choose from ${Object.keys(STEPS).join(', ')}`);

if (!flags.resume) {
  mkdirSync(work, { recursive: true });
  const prepare = fileURLToPath(new URL('prepare.sh', import.meta.url));
  execFileSync('unshare', ['--mount', prepare, work], {
    stdio: 'inherit',
  });
}

await runScript(async (t) => {
  const broker = await startMosquitto(t, { persistent: true });
  const guest = new Guest(work, broker.port);
  t.teardown(() => guest.cutPower());
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => guest.cutPower());
  await guest.boot();
  console.log(await guest.run('systemctl --version | sed -n 1p'));
  for (const name of names) {
    const beganMs = performance.now();
    try {
      await STEPS[name](guest, { t, broker });
      console.log(`ok ${name} (${Math.round((performance.now() - beganMs) / 1000)} s)`);
    } catch (error) {
      console.log(`FAILED ${name}: ${error.stack}`);
      console.log((await guest.attempt("journalctl --no-pager -n 60 -u 'steadyframe*'")).output);
      process.exitCode = 1;
      break;
    }
  }
  await guest.shutDown();
});
