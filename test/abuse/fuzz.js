// Feeds mutated samples to the parsers. Usage: node test/abuse/fuzz.js [--runs N] [--seed N] [TARGET...]
import assert from 'node:assert/strict';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import fc from 'fast-check';
import { UserError } from '../../dist/common/errors.js';
import { targetsIn } from './targets.js';

const MAX_CPU_S_PER_INPUT = 2;
const MAX_ERROR_LINE_LENGTH = 4000;

function assertFinite(value) {
  if (typeof value === 'number') assert.ok(Number.isFinite(value), `${value} was read`);
  else if (typeof value === 'object') for (const item of Object.values(value ?? {})) assertFinite(item);
}

function assertReadable({ message }, linesOfRefusal = 1) {
  const lines = message.split('\n');
  assert.ok(lines.length <= linesOfRefusal, `a refusal has ${lines.length} lines`);
  for (const line of lines) {
    assert.ok(line.length <= MAX_ERROR_LINE_LENGTH, `a refusal has ${line.length} characters: ${line.slice(0, 200)}`);
    assert.doesNotMatch(line, /[\p{Cc}\p{Bidi_Control}]/u);
  }
}

/** True if the input was understood. */
async function tryInput({ read, linesOfRefusal }, input) {
  const before = process.cpuUsage();
  let result = null;
  try {
    result = await read(input);
    assertFinite(result);
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    assertReadable(error, linesOfRefusal);
  }
  const cpuS = process.cpuUsage(before).user / 1e6;
  assert.ok(cpuS < MAX_CPU_S_PER_INPUT, `it took ${cpuS} s`);
  return result !== null;
}

const { values, positionals } = parseArgs({
  options: { runs: { type: 'string', default: '5000' }, seed: { type: 'string', default: '1' } },
  allowPositionals: true,
});
const folder = mkdtempSync(join(tmpdir(), 'steadyframe-fuzz-'));
const targets = targetsIn(folder);

for (const name of positionals.length > 0 ? positionals : Object.keys(targets)) {
  assert.ok(Object.hasOwn(targets, name), `the targets are ${Object.keys(targets).join(', ')}`);
  let understood = 0;
  const property = fc.asyncProperty(targets[name].inputs, async (input) => {
    if (await tryInput(targets[name], input)) understood++;
  });
  const options = { seed: Number(values.seed), numRuns: Number(values.runs), endOnFailure: true };
  const { failed, numRuns, counterexample, errorInstance } = await fc.check(property, options);
  console.log(`${name}: ${numRuns} inputs, ${understood} understood`);
  if (!failed) continue;
  const kept = join(folder, `${name}.failed`);
  writeFileSync(kept, counterexample[0]);
  console.error(`${name} fails on ${kept}: ${errorInstance.stack.slice(0, 700)}`);
  process.exitCode = 1;
}
if (!process.exitCode) rmSync(folder, { recursive: true });
