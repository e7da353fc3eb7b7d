import { type ChildProcess, spawn } from 'node:child_process';
import { accessSync, constants } from 'node:fs';
import { delimiter, join } from 'node:path';

const MAX_OUTPUT_LENGTH = 256 * 1024;
const DEFAULT_TIMEOUT_MS = 20_000;
const OUTPUT_GRACE_MS = 200;

export interface ProgramResult {
  /** stdout and stderr together: NVIDIA's tools print errors on either. */
  output: string;
  /** Completes "PROGRAM ...". Null after exit status 0. */
  failure: string | null;
}

export function findProgram(name: string, env: NodeJS.ProcessEnv): string | null {
  const isExecutable = (path: string): boolean => {
    try {
      accessSync(path, constants.X_OK);
      return true;
    } catch {
      return false;
    }
  };
  const folders = (env.PATH ?? '').split(delimiter).filter(Boolean);
  return folders.map((folder) => join(folder, name)).find(isExecutable) ?? null;
}

export function describeExit(status: number | null, signal: string | null): string {
  return signal ? `was ended by ${signal}` : `exited with status ${status}`;
}

/** Output as one line, for a message. */
export function outputTail(output: string): string {
  return output
    .trim()
    .split(/\s*\n\s*/)
    .slice(-4)
    .join('; ')
    .slice(-500);
}

export function killGroup({ pid }: ChildProcess): void {
  try {
    if (pid !== undefined) process.kill(-pid, 'SIGKILL');
  } catch {
    // It has just ended by itself.
  }
}

/**
 * Runs a program to its end, with no shell. Its input is empty, so a prompt can neither wait nor be told yes. It has a
 * process group of its own, so Ctrl-C does not stop it halfway and a time-out ends its children too.
 */
export function runProgram(
  [program = '', ...args]: string[],
  env: NodeJS.ProcessEnv,
  timeoutMs = DEFAULT_TIMEOUT_MS,
): Promise<ProgramResult> {
  return new Promise<ProgramResult>((resolve, reject) => {
    const child = spawn(program, args, { env, detached: true, stdio: ['ignore', 'pipe', 'pipe'] });
    let output = '';
    let timer = setTimeout(() => {
      killGroup(child);
      finish(`did not finish in ${timeoutMs / 1000} s, and was killed`);
    }, timeoutMs);
    const finish = (failure: string | null): void => {
      clearTimeout(timer);
      child.stdout?.destroy();
      child.stderr?.destroy();
      resolve({ output, failure });
    };
    const finishWith = (status: number | null, signal: string | null): void => {
      const said = output.trim() && `: ${outputTail(output)}`;
      finish(status === 0 ? null : `${describeExit(status, signal)}${said}`);
    };
    for (const stream of [child.stdout, child.stderr]) {
      stream?.setEncoding('utf8').on('data', (text: string) => {
        output = (output + text).slice(-MAX_OUTPUT_LENGTH);
      });
    }
    child.on('error', (error) => {
      clearTimeout(timer);
      reject(error);
    });
    child.on('exit', (status, signal) => {
      // A process that it left in the background may keep the pipes open.
      clearTimeout(timer);
      timer = setTimeout(() => setImmediate(finishWith, status, signal), OUTPUT_GRACE_MS);
    });
    child.on('close', finishWith);
    // spawn throws some of its errors, and emits the others.
  }).catch(({ code }: NodeJS.ErrnoException) => ({
    output: '',
    failure: code === 'ENOENT' ? 'was not found; install it, or add its folder to PATH' : `cannot be run (${code})`,
  }));
}
