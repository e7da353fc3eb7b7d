import { fileURLToPath } from 'node:url';
import t from 'tap';
import { runCapped } from './capped.js';

const RUNS = 100;

t.test('every parser reads or refuses mutated input, within the caps', async (t) => {
  const script = fileURLToPath(new URL('fuzz.js', import.meta.url));
  const { status, stdout, stderr } = await runCapped(t, [script, '--runs', String(RUNS)], { cpuCapS: 120 });
  t.strictSame({ status, stderr }, { status: 0, stderr: '' });
  const lines = stdout.trim().split('\n');
  t.equal(lines.length, 8);
  for (const line of lines) t.match(line, new RegExp(`: ${RUNS} inputs, [1-9]\\d* understood`), line);
});
