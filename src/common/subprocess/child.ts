import { type ChildProcess, spawn } from 'node:child_process';
import { writeFile } from 'node:fs/promises';
import { setPriority } from 'node:os';
import { createInterface } from 'node:readline';
import { UserError } from '../errors.js';
import {
  describeUnkillable,
  HangDetector,
  type HangLimits,
  KILL_GRACE_MS,
  UNKILLABLE_REMEDY,
} from './hang-detector.js';
import { killGroup } from './programs.js';

export interface ChildOptions {
  /** What it is called in a message. */
  name: string;
  command: string[];
  limits: HangLimits;
  signal?: AbortSignal;
  /** The child shares the build's lock, so that one which cannot be killed keeps other processes from building too. */
  lockFd?: number;
  /** It yields the CPU to the cameras, and is the first that the kernel ends when memory runs out. */
  expendable?: boolean;
  /** Sent over Node's channel, on which the child may reply once. */
  request?: object;
  onLine(line: string): void;
}

export interface Ending {
  status: number | null;
  signal: NodeJS.Signals | null;
  hung: boolean;
  reply?: unknown;
}

export class UnkillableChild extends UserError {
  constructor(name: string, pid: number | undefined) {
    super('engine_failed', describeUnkillable(name, pid), UNKILLABLE_REMEDY);
  }
}

const CHECK_EVERY_MS = 500;
const NICENESS = 10;
const MOST_LINE_LENGTH = 1000;

const unkillable = new Map<ChildProcess, UnkillableChild>();

function makeExpendable(pid: number): void {
  const attempts = [async () => setPriority(pid, NICENESS), () => writeFile(`/proc/${pid}/oom_score_adj`, '1000')];
  // Neither is worth a failed build, and the child may have ended already.
  void Promise.allSettled(attempts.map((attempt) => attempt()));
}

/** Runs a program that uses the GPU. It is killed when it hangs, when `signal` aborts, and when this process dies. */
export async function runChild(options: ChildOptions): Promise<Ending> {
  const { name, command, limits, signal, lockFd, request, onLine } = options;
  signal?.throwIfAborted();
  for (const refusal of unkillable.values()) throw refusal;

  const child = spawn('/usr/bin/setpriv', ['--pdeathsig', 'KILL', '--', ...command], {
    env: { ...process.env, DISPLAY: undefined },
    detached: true,
    stdio: ['ignore', 'pipe', 'pipe', lockFd ?? 'ignore', request ? 'ipc' : 'ignore'],
  });
  if (options.expendable && child.pid) makeExpendable(child.pid);
  if (request) child.send(request, () => {});
  const watch = new HangDetector(child.pid, limits);
  for (const input of [child.stdout, child.stderr]) {
    if (!input) continue;
    createInterface({ input }).on('line', (line) => {
      watch.heardFrom();
      onLine(line.slice(0, MOST_LINE_LENGTH));
    });
  }

  const ending: Ending = { status: null, signal: null, hung: false };
  let grace: NodeJS.Timeout | undefined;
  const kill = (): void => {
    killGroup(child);
    grace ??= setTimeout(() => child.emit('error', abandon(child, name)), KILL_GRACE_MS);
  };
  const checks = setInterval(() => {
    ending.hung ||= watch.hasHungAfter(CHECK_EVERY_MS);
    if (ending.hung) kill();
  }, CHECK_EVERY_MS);
  signal?.addEventListener('abort', kill);
  child.on('message', (reply) => {
    ending.reply = reply;
  });
  // What it leaves behind would keep its pipes and the lock.
  child.on('exit', () => killGroup(child));
  try {
    await new Promise((resolve, reject) => child.on('close', resolve).on('error', reject));
  } finally {
    clearInterval(checks);
    clearTimeout(grace);
    signal?.removeEventListener('abort', kill);
  }
  signal?.throwIfAborted();
  return { ...ending, status: child.exitCode, signal: child.signalCode };
}

/** Lets this process end without the child, and refuses further children for as long as it is there. */
function abandon(child: ChildProcess, name: string): UnkillableChild {
  const refusal = new UnkillableChild(name, child.pid);
  unkillable.set(child, refusal);
  child.on('close', () => unkillable.delete(child));
  for (const stream of child.stdio) stream?.destroy();
  child.channel?.unref();
  child.unref();
  return refusal;
}
