import { accessSync, constants } from 'node:fs';
import type { FileHandle } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import { type Exit, Subprocess } from './subprocess.js';

const MAX_OUTPUT_LENGTH = 256 * 1024;
const DEFAULT_TIMEOUT_MS = 20_000;
const FLOCK_BUSY_STATUS = 1;

interface ProgramResult {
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

/** The last lines of the output, joined into one line for a message. */
export function outputTail(output: string): string {
  return output
    .trim()
    .split(/\s*\n\s*/)
    .slice(-4)
    .join('; ')
    .slice(-500);
}

function describeFailure({ status, signal, spawnError }: Exit, output: string): string | null {
  if (spawnError === 'ENOENT') return 'was not found; install it, or add its folder to PATH';
  if (spawnError) return `cannot be run (${spawnError})`;
  return status === 0 ? null : `${describeExit(status, signal)}${output.trim() && `: ${outputTail(output)}`}`;
}

/** Runs a short program and collects its output. It never rejects. */
export async function runProgram(
  command: string[],
  env: NodeJS.ProcessEnv,
  timeoutMs = DEFAULT_TIMEOUT_MS,
): Promise<ProgramResult> {
  const child = new Subprocess(command, { env });
  let output = '';
  for (const stream of child.streams) {
    stream.on('data', (text: string) => {
      output = (output + text).slice(-MAX_OUTPUT_LENGTH);
    });
  }
  let timeout: string | undefined;
  const timer = setTimeout(() => {
    if (child.isRunning) timeout = `did not finish in ${timeoutMs / 1000} s, and was killed`;
    child.kill(0);
  }, timeoutMs);
  const exit = await child.ended;
  clearTimeout(timer);
  return { output, failure: timeout ?? describeFailure(exit, output) };
}

/**
 * Takes an exclusive lock on an open file or folder, which lasts until its last descriptor is closed. The file is closed
 * if the lock is not obtained.
 */
export async function flock(file: FileHandle, waitS = 0): Promise<'locked' | 'busy' | 'unsupported'> {
  const command = ['/usr/bin/flock', '--wait', String(waitS), '3'];
  const { status } = await new Subprocess(command, { env: process.env, lockFd: file.fd }).ended;
  if (status === 0) return 'locked';
  await file.close();
  return status === FLOCK_BUSY_STATUS ? 'busy' : 'unsupported';
}
