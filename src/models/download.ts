import { createHash, randomUUID } from 'node:crypto';
import { constants, createReadStream } from 'node:fs';
import { access, mkdir, rename, rm, stat, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { codeOf, messageOf, problemOf, UserError } from '../common/errors.js';
import type { Log } from '../common/log/log.js';
import { allowSlowLinks } from '../common/network.js';

const STALL_MS = 30_000;
const PROGRESS_STEP_PCT = 20;

export interface Download {
  name: string;
  url: string;
  bytes: number;
  sha256: string;
  /** Where the verified file is saved. */
  file: string;
}

interface DownloadOptions {
  /** How long the server may send nothing. The total time is unlimited, so that a slow link can finish. */
  stallMs?: number;
  signal?: AbortSignal;
}

/** Downloads the file unless a copy with the right checksum exists already. */
export async function ensureDownloaded(download: Download, log: Log, options: DownloadOptions = {}): Promise<void> {
  const { name, url, bytes, file } = download;
  const copy = await checkExistingFile(download);
  if (copy === 'intact') return;
  if (copy === 'damaged') log.warn(`${file} is damaged or is not the published ${name}; downloading it again`);

  try {
    await prepareFolder(dirname(file));
    log.info(`downloading ${name} (${(bytes / 1e6).toFixed(1)} MB) from ${url}`);
    // Held in memory until it is checked, so an interrupted download leaves nothing on disk.
    const content = await receive(download, log, options);
    const found = createHash('sha256').update(content).digest('hex');
    if (found !== download.sha256) throw new Error(`its SHA-256 checksum is ${found}, not ${download.sha256}`);
    await writeAtomically(file, content);
  } catch (error) {
    options.signal?.throwIfAborted();
    const { cause, fix } = problemOf(error);
    const manualFix = `fetch ${url} and save it as ${file}`;
    throw new UserError('bad_model', `cannot download ${name}: ${cause}`, fix ? `${fix}, or ${manualFix}` : manualFix);
  }
  log.info(`saved ${name} as ${file}`);
}

async function checkExistingFile({ file, bytes, sha256 }: Download): Promise<'intact' | 'damaged' | 'absent'> {
  const found = await stat(file).catch(() => null);
  if (!found) return 'absent';
  if (!found.isFile() || found.size !== bytes) return 'damaged';

  const hash = createHash('sha256');
  try {
    for await (const chunk of createReadStream(file)) hash.update(chunk);
  } catch {
    return 'damaged';
  }
  return hash.digest('hex') === sha256 ? 'intact' : 'damaged';
}

async function prepareFolder(folder: string): Promise<void> {
  try {
    await mkdir(folder, { recursive: true });
    await access(folder, constants.W_OK);
  } catch (error) {
    throw unwritable(folder, error);
  }
}

async function receive({ name, url, bytes }: Download, log: Log, options: DownloadOptions): Promise<Buffer> {
  const { stallMs = STALL_MS, signal } = options;
  // Few runs download anything, and the library would slow the start of all.
  const [{ fetch }, { proxyDispatcher }] = await Promise.all([import('undici'), import('./proxy.js')]);
  let route: { host: string; proxy: URL | null } = { host: new URL(url).host, proxy: null };
  const dispatcher = proxyDispatcher(process.env, ({ host }, proxy) => {
    route = { host, proxy };
  });
  const request = new AbortController();
  const stall = setTimeout(() => request.abort(new Error(`the server sent nothing for ${stallMs / 1000} s`)), stallMs);
  const cancel = (): void => request.abort();
  signal?.addEventListener('abort', cancel);

  const content = Buffer.alloc(bytes);
  let received = 0;
  let reportedPct = 0;
  try {
    signal?.throwIfAborted();
    allowSlowLinks();
    const response = await fetch(url, { signal: request.signal, dispatcher });
    if (!response.ok || !response.body) throw new Error(`the server answered HTTP ${response.status}`);

    for await (const chunk of response.body) {
      stall.refresh();
      if (received + chunk.length > bytes) throw new Error(`the server sent more than the expected ${bytes} bytes`);
      content.set(chunk, received);
      received += chunk.length;
      const pct = Math.floor((100 * received) / bytes);
      if (pct >= reportedPct + PROGRESS_STEP_PCT) {
        reportedPct = pct;
        log.info(`downloading ${name}: ${pct}%`);
      }
    }
  } catch (error) {
    // fetch reports every network error as a TypeError, with the real one as its cause.
    if (!(error instanceof TypeError)) throw error;
    if (received > 0) throw new Error(`the connection was cut after ${received} of ${bytes} bytes`);
    const cause = rootCause(error);
    // A proxy's refusal has its HTTP status only in the message.
    const reason = /^UND_ERR/.test(codeOf(cause)) ? messageOf(cause) : codeOf(cause);
    const { host, proxy } = route;
    throw proxy
      ? new UserError(
          'bad_model',
          `${host} cannot be reached through the proxy ${proxy.host} (${reason})`,
          'check HTTPS_PROXY',
        )
      : new Error(`${host} cannot be reached (${reason}), so this device may be offline, or need HTTPS_PROXY`);
  } finally {
    clearTimeout(stall);
    signal?.removeEventListener('abort', cancel);
    request.abort();
    await dispatcher.destroy();
  }
  if (received < bytes) throw new Error(`the server sent only ${received} of ${bytes} bytes`);
  return content;
}

function rootCause(error: unknown): unknown {
  return error instanceof Error && error.cause ? rootCause(error.cause) : error;
}

async function writeAtomically(file: string, content: Buffer): Promise<void> {
  const partial = `${file}.${randomUUID()}.part`;
  try {
    await writeFile(partial, content, { flush: true });
    await rename(partial, file);
  } catch (error) {
    await rm(partial, { force: true });
    throw unwritable(dirname(file), error);
  }
}

function unwritable(folder: string, error: unknown): Error {
  return new UserError('bad_model', `cannot write to ${folder} (${codeOf(error)})`, 'fix that folder or set state_dir');
}
