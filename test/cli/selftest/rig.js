import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { runSelftest, stepsFor } from '../../../dist/cli/selftest/selftest.js';
import { NO_LOG } from '../../../dist/common/log/log.js';
import { defaultSettings } from '../../../dist/config/load.js';
import { envOf } from '../../board/rig.js';
import { standInTensorRt } from '../../engines/stand-ins.js';
import { scratchFolder, startCli } from '../../support/cli.js';
import { simulatedBoard } from '../../support/simulated-board/board.js';
import { standInNvidia } from '../../support/stand-in-cameras.js';

export const PLAN = { gapsMs: [0, 20], seconds: 0.01 };

export const byName = ({ steps }) => Object.fromEntries(steps.map((step) => [step.name, step]));

export function replaceTool(board, name, script) {
  writeFileSync(join(board.bin, name), `#!/bin/sh\n${script}\n`);
}

export function boardSeenByRoot(t, profile) {
  const board = simulatedBoard(t, profile);
  board.set({ tegrastatsAsRoot: true });
  // Each run asks it twice, and the usual stand-in is slow to start.
  replaceTool(board, 'systemctl', 'echo inactive; exit 3');
  return board;
}

/** A simulated board with the stand-ins for TensorRT, the GPU and NVIDIA's elements. */
export async function wholeJetson(t, { fault, ...script } = {}) {
  const [board, tensorRt, nvidia] = [
    boardSeenByRoot(t),
    await standInTensorRt(t, script),
    await standInNvidia(t, fault),
  ];
  mkdirSync(join(board.root, 'usr/src'), { recursive: true });
  symlinkSync(join(tensorRt.folder, 'usr/src/tensorrt'), join(board.root, 'usr/src/tensorrt'));
  const env = { ...tensorRt.env, ...nvidia.env, ...envOf(board), STEADYFRAME_LATENCY__WAKE: 'off' };
  return { board, tensorRt, nvidia, env };
}

/** The real command, with a temporary folder of its own. */
export function startSelftest(t, env, ...args) {
  const [file, tmp] = [join(scratchFolder(t), 'report.json'), scratchFolder(t)];
  const flags = ['--gaps-ms', PLAN.gapsMs.join(), '--seconds', String(PLAN.seconds), '--report', file, ...args];
  const running = startCli(t, ['selftest', ...flags], { STEADYFRAME_MODEL__PATH: 'test-scene', TMPDIR: tmp, ...env });
  return Object.assign(running, { file, tmp, report: () => JSON.parse(readFileSync(file, 'utf8')) });
}

/** Some steps, in this process. Each is a step's name, a whole step, or a function that injects a fault at that point. */
export async function runSteps(board, wanted, options = {}) {
  const real = byName({ steps: stepsFor(PLAN) });
  const injecting = (inject) => ({
    name: 'injection',
    deadlineMs: 60_000,
    run: async (context) => (await inject(context)) ?? { result: 'pass', detail: '', fix: null },
  });
  const steps = wanted.map((step) => (typeof step === 'function' ? injecting(step) : (real[step] ?? step)));
  const settings = defaultSettings({ env: { ...envOf(board), STEADYFRAME_STATE_DIR: board.folder } });
  const stop = new AbortController().signal;
  return byName(
    await runSelftest({ settings, env: board.env, plan: PLAN, log: NO_LOG, stop, onReport() {}, ...options }, steps),
  );
}
