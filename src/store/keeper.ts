import { randomBytes } from 'node:crypto';
import { accessSync, constants, existsSync, mkdirSync, renameSync, statfsSync } from 'node:fs';
import { dirname } from 'node:path';
import { Backoff } from '../backoff.js';
import { type Machine, StoreDatabase } from './database.js';
import type { Contents, Reply, Request } from './protocol.js';
import { diskFull, isCorruption, setAside, type Trouble, troubleOf } from './trouble.js';

const LEAST_FREE_BYTES = 1024 * 1024;
const CORRUPTION_REPORTED_MS = 600_000;
const FIRST_REOPEN_MS = 1000;
const LONGEST_REOPEN_MS = 8000;

/** Keeps a working database under the daemon's requests, through whatever the disk does. It never throws. */
export class Keeper {
  private database: StoreDatabase | null = null;
  /** Why the last try to open or to write failed. */
  private failure: Trouble | null = null;
  private corrupt: { keptAs: string; atMs: number } | null = null;
  private readonly reopening = new Backoff(FIRST_REOPEN_MS, LONGEST_REOPEN_MS);
  private reopenAtMs = Number.NEGATIVE_INFINITY;

  /** With no `file`, the database is in memory. */
  constructor(
    private readonly file: string | null,
    private readonly machine: Machine,
  ) {}

  handle({ cursor, changes, close }: Request): Reply {
    const disk = this.checkDisk();
    if (changes && this.wantsOpening(disk)) this.open();

    let saved = false;
    let contents: Contents | null = null;
    if (changes) {
      this.attempt((database) => {
        database.save(changes, cursor);
        saved = true;
        this.failure = null;
        this.reopening.reset();
      });
    }
    this.attempt((database) => {
      contents = database.read(cursor);
    });
    if (close) this.close();
    // SQLite often says no more than "I/O error", where the disk tells which.
    return { saved, contents, trouble: disk ?? this.failure ?? this.recentCorruption() };
  }

  private get name(): string {
    return this.file ?? ':memory:';
  }

  private wantsOpening(disk: Trouble | null): boolean {
    if (this.machine.monotonicMs() < this.reopenAtMs) return false;
    if (!this.database || (this.file !== null && !existsSync(this.file))) return true;
    // A connection that was opened on a read-only disk stays read-only. While the disk is bad, it still serves reads.
    return this.failure !== null && disk === null;
  }

  /** `afresh`: a corrupt database has just been set aside. If its successor is no better, that has to wait. */
  private open(afresh = false): void {
    this.close();
    this.reopenAtMs = this.machine.monotonicMs() + this.reopening.nextDelayMs();
    try {
      this.database = new StoreDatabase(this.name, this.machine);
      this.database.prepare();
    } catch (error) {
      const wasSetAside = this.fail(error);
      this.close();
      if (wasSetAside && !afresh) this.open(true);
    }
  }

  private attempt(work: (database: StoreDatabase) => void): void {
    try {
      if (this.database) work(this.database);
    } catch (error) {
      if (this.fail(error)) this.open(true);
    }
  }

  /** Says whether the database was corrupt, and is now out of the way. */
  private fail(error: unknown): boolean {
    this.failure = troubleOf(error, this.name);
    if (!isCorruption(error) || this.file === null) return false;
    const keptAs = `${this.file}.corrupt-${new Date().toISOString().slice(0, 10)}-${randomBytes(4).toString('hex')}`;
    try {
      // Before closing, which would otherwise write the log into the damaged file and delete it.
      if (existsSync(`${this.file}-wal`)) renameSync(`${this.file}-wal`, `${keptAs}-wal`);
      renameSync(this.file, keptAs);
      this.corrupt = { keptAs, atMs: this.machine.monotonicMs() };
      this.failure = null;
      return true;
    } catch (renameError) {
      this.failure = troubleOf(renameError, this.name);
      return false;
    } finally {
      this.close();
    }
  }

  private close(): void {
    this.database?.close();
    this.database = null;
  }

  /** Finds a bad disk before an event needs it, and without writing to it. */
  private checkDisk(): Trouble | null {
    if (this.file === null) return null;
    const folder = dirname(this.file);
    try {
      if (!existsSync(folder)) mkdirSync(folder, { recursive: true });
      accessSync(folder, constants.W_OK);
      if (existsSync(this.file)) accessSync(this.file, constants.W_OK);
      const { blocks, bavail, bsize } = statfsSync(folder);
      // Some file systems give no size at all.
      return blocks > 0 && bavail * bsize < LEAST_FREE_BYTES ? diskFull(this.file) : null;
    } catch (error) {
      return troubleOf(error, this.file);
    }
  }

  private recentCorruption(): Trouble | null {
    if (!this.corrupt) return null;
    const { keptAs, atMs } = this.corrupt;
    if (this.machine.monotonicMs() - atMs > CORRUPTION_REPORTED_MS || !existsSync(keptAs)) this.corrupt = null;
    return this.corrupt && setAside(this.name, keptAs);
  }
}
