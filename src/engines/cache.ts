import * as fs from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import { codeOf } from '../common/errors.js';
import { flock } from '../common/subprocess/programs.js';
import type { Precision } from '../common/types/model.js';
import { type BuildOptions, cacheKey, gpuKey } from './build-options.js';
import { type EngineError, type Failure, transientError } from './failure.js';
import { asOwner, type CacheLocation } from './owner.js';

export interface BuiltEngine {
  sha256: string;
  bytes: number;
  /** Differs from the requested precision after a rebuild in FP32. */
  precision: Precision;
  builtAt: string;
  buildS: number;
  /** What the user should know about it. */
  notes: string[];
}

export interface EngineRecord {
  name: string;
  buildOptions: BuildOptions;
  engine?: BuiltEngine;
  failure?: Failure;
  /** The number of builds in a row that started and recorded no result. */
  unfinished?: number;
}

/** A record as it is stored. The field names are those of format 1, and must not change. */
interface StoredRecord extends Omit<EngineRecord, 'buildOptions' | 'failure'> {
  format: number;
  recipe: BuildOptions;
  failure?: { cause: string; remedy: string; lasting: boolean };
}

interface CacheLimits {
  bytes: number;
  entries: number;
}

const FORMAT = 1;
const LIMITS: CacheLimits = { bytes: 2 * 2 ** 30, entries: 32 };
const MAX_RECORD_BYTES = 64 * 1024;
const MAX_TIMING_BYTES = 128 * 2 ** 20;
/** A cache key and a file type. The files of one key are evicted together. */
const CACHED_FILE = /^([0-9a-f]{16})\.(json|engine|timing)$/;
const WORK = 'work';

function toStored({ buildOptions, failure, ...rest }: EngineRecord): StoredRecord {
  const stored = failure && { cause: failure.cause, remedy: failure.fix, lasting: failure.permanent };
  return { format: FORMAT, ...rest, recipe: buildOptions, failure: stored };
}

function fromStored({ name, recipe, engine, failure: stored, unfinished }: StoredRecord): EngineRecord {
  const failure = stored && { cause: stored.cause, fix: stored.remedy, permanent: stored.lasting };
  return { name, buildOptions: recipe, engine, failure, unfinished };
}

function diskFullError(folder: string, detail: string): EngineError {
  return transientError(
    `the disk of ${folder} is too full for the engine (${detail})`,
    'make room there, or move state_dir',
  );
}

/** The engines under `state_dir`, each with a JSON record. Callers must hold the lock while they change it. */
export class EngineCache {
  readonly folder: string;

  constructor(
    private readonly location: CacheLocation,
    private readonly limits = LIMITS,
  ) {
    this.folder = join(location.stateDir, 'engines');
  }

  enginePath(buildOptions: BuildOptions): string {
    return join(this.folder, `${cacheKey(buildOptions)}.engine`);
  }

  read(buildOptions: BuildOptions): Promise<EngineRecord | null> {
    return this.readRecord(`${cacheKey(buildOptions)}.json`);
  }

  /** Most recently used first. */
  async records(): Promise<EngineRecord[]> {
    const names = (await this.files()).map(({ name }) => name).filter((name) => name.endsWith('.json'));
    return (await Promise.all(names.map((name) => this.readRecord(name)))).filter((record) => record !== null);
  }

  async markUsed(buildOptions: BuildOptions): Promise<void> {
    const file = join(this.folder, `${cacheKey(buildOptions)}.json`);
    // A read-only cache is still usable.
    await this.asFolderOwner(() => fs.utimes(file, new Date(), new Date())).catch(() => {});
  }

  /** Returns null while another process has the lock. The kernel releases it when its last descriptor is closed. */
  async tryLock(): Promise<fs.FileHandle | null> {
    const lock = await this.asFolderOwner(async () => {
      await fs.mkdir(this.folder, { recursive: true });
      return fs.open(join(this.folder, 'lock'), 'a');
    });
    const result = await flock(lock);
    if (result !== 'unsupported') return result === 'locked' ? lock : null;
    throw transientError(`files cannot be locked in ${this.folder}`, 'move state_dir to a local disk');
  }

  /** Returns a folder for trtexec. It clears what a killed build left, which also shows that the cache is writable. */
  async openWorkFolder(): Promise<string> {
    const work = join(this.folder, WORK);
    await this.asFolderOwner(async () => {
      await fs.rm(work, { recursive: true, force: true });
      await fs.mkdir(work);
    });
    // trtexec runs as root then, and must not write where the owner can redirect it.
    return this.location.owner ? fs.mkdtemp(join(tmpdir(), 'steadyframe-engine-')) : fs.mkdtemp(join(work, 'build-'));
  }

  async requireFreeSpace(bytes: number): Promise<void> {
    const { bavail, bsize } = await fs.statfs(this.folder);
    const [free, needed] = [bavail * bsize, bytes].map((size) => Math.ceil(size / 1e6));
    if (bavail * bsize < bytes) throw diskFullError(this.folder, `${free} MB are free, and it may take ${needed} MB`);
  }

  save(record: EngineRecord): Promise<void> {
    return this.writeAtomically(
      `${cacheKey(record.buildOptions)}.json`,
      `${JSON.stringify(toStored(record), null, 2)}\n`,
    );
  }

  forget(buildOptions: BuildOptions): Promise<void> {
    return this.remove(`${cacheKey(buildOptions)}.json`);
  }

  /** The record is written last and has the engine's checksum, so an engine left by a power cut is never used. */
  async saveEngine(file: string, record: EngineRecord): Promise<void> {
    await this.copyIn(file, `${cacheKey(record.buildOptions)}.engine`);
    await this.save(record);
  }

  /** trtexec rewrites its timing cache in place, so it gets a copy. Returns whether there was one. */
  async copyTimingCacheTo({ gpu }: BuildOptions, to: string): Promise<boolean> {
    try {
      await fs.writeFile(to, await this.asFolderOwner(() => fs.readFile(join(this.folder, `${gpuKey(gpu)}.timing`))));
      return true;
    } catch {
      await fs.rm(to, { force: true });
      return false;
    }
  }

  /** A missing or oversized timing cache is dropped. Errors are ignored, since the cache only saves time. */
  async saveTimingCache({ gpu }: BuildOptions, from: string): Promise<void> {
    const name = `${gpuKey(gpu)}.timing`;
    const stats = await fs.stat(from).catch(() => null);
    await (stats && stats.size <= MAX_TIMING_BYTES ? this.copyIn(from, name) : this.remove(name)).catch(() => {});
  }

  /** Evicts the least recently used entries until the cache is within its limits. The files for `buildOptions` stay. */
  async trim(buildOptions: BuildOptions): Promise<void> {
    const files = await this.files();
    const needed = [cacheKey(buildOptions), gpuKey(buildOptions.gpu)];
    let [bytes, entries] = [0, 0];
    for (const key of new Set([...needed, ...files.map((file) => file.key)])) {
      const group = files.filter((file) => file.key === key);
      bytes += group.reduce((sum, { size }) => sum + size, 0);
      if (group.length > 0) entries++;
      if (needed.includes(key) || (bytes <= this.limits.bytes && entries <= this.limits.entries)) continue;
      for (const { name } of group) await this.remove(name);
    }
  }

  private async files(): Promise<{ name: string; key: string; size: number; mtimeMs: number }[]> {
    const names = await fs.readdir(this.folder).catch((error: NodeJS.ErrnoException) => {
      if (error.code === 'ENOENT' || error.code === 'ENOTDIR') return [];
      throw transientError(`${this.folder} cannot be read (${error.code})`, 'run this as its owner, or with sudo');
    });
    const files = [];
    for (const name of names) {
      const key = CACHED_FILE.exec(name)?.[1];
      const stats = key && (await fs.stat(join(this.folder, name)).catch(() => null));
      if (key && stats) files.push({ name, key, size: stats.size, mtimeMs: stats.mtimeMs });
    }
    return files.sort((a, b) => b.mtimeMs - a.mtimeMs);
  }

  /** An engine can always be built again, so a record that is damaged or of another format is ignored. */
  private async readRecord(name: string): Promise<EngineRecord | null> {
    try {
      const file = join(this.folder, name);
      if ((await fs.stat(file)).size > MAX_RECORD_BYTES) return null;
      const stored: StoredRecord = JSON.parse(await fs.readFile(file, 'utf8'));
      return stored.format === FORMAT && name === `${cacheKey(stored.recipe)}.json` ? fromStored(stored) : null;
    } catch {
      return null;
    }
  }

  private remove(name: string): Promise<void> {
    return this.asFolderOwner(() => fs.rm(join(this.folder, name), { force: true }));
  }

  private async copyIn(file: string, name: string): Promise<void> {
    const source = await fs.open(file);
    await this.writeAtomically(name, source.createReadStream()).finally(() => source.close());
  }

  private writeAtomically(name: string, content: string | Readable): Promise<void> {
    const temporary = join(this.folder, WORK, name);
    return this.asFolderOwner(async () => {
      try {
        await fs.writeFile(temporary, content, { flush: true });
        await fs.rename(temporary, join(this.folder, name));
      } finally {
        await fs.rm(temporary, { force: true });
      }
    });
  }

  private asFolderOwner<T>(work: () => Promise<T>): Promise<T> {
    return asOwner(this.location.owner, work).catch((error: NodeJS.ErrnoException) => {
      if (error.code === 'ENOSPC' || error.code === 'EDQUOT') throw diskFullError(this.folder, error.code);
      throw transientError(
        `the engine could not be saved, as ${this.folder} cannot be written (${codeOf(error)})`,
        'fix that folder, or set state_dir',
      );
    });
  }
}
