import { codeOf, UserError } from '../common/errors.js';
import { readSmallFile } from '../common/files.js';
import type { Settings } from './settings.js';

const MIN_TOKEN_LENGTH = 16;
export const MAX_TOKEN_BYTES = 1024;

/** Returns null when no token is required. An error never quotes the file's contents. */
export function readToken({ listen, token_file: file }: Settings['http']): string | null {
  if (file === null || listen === 'off') return null;
  const reject = (cause: string, fix = 'make one with `openssl rand -hex 24`'): never => {
    throw new UserError('bad_config', `http.token_file: ${file} ${cause}`, fix);
  };
  let token: string | null = null;
  try {
    token = readSmallFile(file, MAX_TOKEN_BYTES)?.toString().trim() ?? null;
  } catch (error) {
    reject(`cannot be read (${codeOf(error)})`, "check the path, and that steadyframe's user may read it");
  }
  if (token === null) return reject(`is not a file of at most ${MAX_TOKEN_BYTES} bytes`);
  if (/[^!-~]/.test(token)) reject('must hold one token of ASCII characters, with no spaces, saved as UTF-8');
  if (token.length < MIN_TOKEN_LENGTH) reject(`holds fewer than ${MIN_TOKEN_LENGTH} characters, which can be guessed`);
  return token;
}
