import { writeFile } from 'node:fs/promises';
import { setPriority } from 'node:os';
import { createInterface } from 'node:readline';
import { UserError } from '../errors.js';
import { describeUnkillable, HangDetector, type HangLimits, KILL_GRACE_MS, UNKILLABLE_FIX } from './hang-detector.js';
import { type Exit, Subprocess, type SubprocessOptions } from './subprocess.js';

export interface ChildOptions extends Pick<SubprocessOptions, 'lockFd' | 'request'> {
  /** Its name in messages. */
  name: string;
  command: string[];
  limits: HangLimits;
  signal?: AbortSignal;
  /** It yields the CPU to the cameras, and is the first that the kernel kills when memory runs out. */
  lowPriority?: boolean;
  onLine(line: string): void;
}

export class UnkillableChild extends UserError {
  constructor(name: string, pid: number | undefined) {
    super('engine_failed', describeUnkillable(name, pid), UNKILLABLE_FIX);
  }
}

const CHECK_INTERVAL_MS = 500;
const NICENESS = 10;
const MAX_LINE_LENGTH = 1000;

/** Children that survived SIGKILL, with their names. No other child is started while one of them runs. */
const unkillable = new Map<Subprocess, string>();

function lowerPriority(pid: number): void {
  const attempts = [async () => setPriority(pid, NICENESS), () => writeFile(`/proc/${pid}/oom_score_adj`, '1000')];
  // Neither is worth a failed build, and the child may have ended already.
  void Promise.allSettled(attempts.map((attempt) => attempt()));
}

/** Runs a program that uses the GPU. It is killed when it hangs, when `signal` aborts, and when this process dies. */
export async function runChild(options: ChildOptions): Promise<Exit & { hung: boolean }> {
  const { name, command, limits, signal, lockFd, request, onLine } = options;
  signal?.throwIfAborted();
  for (const [stuck, stuckName] of unkillable) {
    if (stuck.isRunning) throw new UnkillableChild(stuckName, stuck.pid);
    unkillable.delete(stuck);
  }

  const child = new Subprocess(['/usr/bin/setpriv', '--pdeathsig', 'KILL', '--', ...command], {
    env: { ...process.env, DISPLAY: undefined },
    lockFd,
    request,
    // Anything that it left running would keep the lock.
    killGroupOnExit: true,
  });
  if (options.lowPriority && child.pid) lowerPriority(child.pid);
  const detector = new HangDetector(child.pid, limits);
  for (const input of child.streams) {
    createInterface({ input }).on('line', (line) => {
      detector.recordActivity();
      onLine(line.slice(0, MAX_LINE_LENGTH));
    });
  }

  let hung = false;
  const kill = (): void => child.kill(KILL_GRACE_MS);
  const checks = setInterval(() => {
    hung ||= detector.hasHungAfter(CHECK_INTERVAL_MS);
    if (hung) kill();
  }, CHECK_INTERVAL_MS);
  signal?.addEventListener('abort', kill);
  const exit = await child.ended;
  clearInterval(checks);
  signal?.removeEventListener('abort', kill);

  if (child.isRunning) {
    unkillable.set(child, name);
    throw new UnkillableChild(name, child.pid);
  }
  signal?.throwIfAborted();
  if (exit.spawnError) throw new Error(`${name} cannot be started with /usr/bin/setpriv (${exit.spawnError})`);
  return { ...exit, hung };
}
