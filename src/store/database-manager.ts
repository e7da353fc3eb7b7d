import { accessSync, constants, existsSync, mkdirSync, type Stats, statfsSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { Backoff } from '../common/backoff.js';
import { codeOf } from '../common/errors.js';
import { BACKUP_INTERVAL_S, readBackup, writeBackup } from './backup.js';
import { type Machine, StoreDatabase } from './database.js';
import type { RebuildReason, Trouble } from './faults.js';
import { diskFull, isCorruption, isLossless, isUnreadable, rebuilt, troubleOf } from './faults.js';
import type { Contents, Cursor, Reply, Request } from './protocol.js';
import { finishRebuild, rebuild } from './rebuild.js';
import { NO_REMAINS, salvage } from './salvage.js';
import type { Summary } from './schema.js';

const MIN_FREE_BYTES = 1024 * 1024;
const DAMAGE_REPORTED_MS = 600_000;
/** For a database that was removed, and written again whole. */
const REMOVAL_REPORTED_MS = 15_000;
const FIRST_REOPEN_MS = 1000;
const MAX_REOPEN_MS = 8000;

/** Keeps a working database under the daemon's requests, through whatever the disk does. It never throws. */
export class DatabaseManager {
  private database: StoreDatabase | null = null;
  /** While it is set, `database` serves only to be salvaged. */
  private rebuildReason: RebuildReason | null = null;
  /** As of this process's last transaction. */
  private summary: Summary | null = null;
  /** The file as SQLite last left it. */
  private stats: Stats | null = null;
  private backedUp: { summary: Summary; atMs: number } | null = null;
  /** Why the last try to open or to write failed. */
  private failure: Trouble | null = null;
  private lastRebuild: { trouble: Trouble; keptAs: string | null; untilMs: number } | null = null;
  private readonly reopening = new Backoff(FIRST_REOPEN_MS, MAX_REOPEN_MS);
  private reopenAtMs = Number.NEGATIVE_INFINITY;

  /** With no `file`, the database is in memory. */
  constructor(
    private readonly file: string | null,
    private readonly machine: Machine,
  ) {}

  handle({ cursor, changes, close }: Request): Reply {
    const disk = this.checkDisk();
    this.checkFile();
    if (changes && (close || this.machine.monotonicMs() >= this.reopenAtMs) && this.wantsOpening(disk)) {
      this.open(cursor);
    }

    let saved = false;
    let contents: Contents | null = null;
    if (changes) {
      this.attempt((database) => {
        this.summary = database.save(changes, cursor);
        saved = true;
        if (close || changes.records.some(({ kind }) => kind === 'pauses')) this.backedUp = null;
        this.backUp(database, this.summary);
        this.failure = null;
        this.reopening.reset();
      });
    }
    this.attempt((database) => {
      contents = database.read(cursor);
    });
    this.noteFileSize();
    if (close) this.close();
    // SQLite often says no more than "I/O error", where the disk tells which.
    return { saved, contents, trouble: disk ?? this.failure ?? this.recentRebuild() };
  }

  private get name(): string {
    return this.file ?? ':memory:';
  }

  private wantsOpening(disk: Trouble | null): boolean {
    // A connection that was opened on a read-only disk stays read-only. While the disk is bad, it still serves reads.
    return !this.database || this.rebuildReason !== null || (this.failure !== null && disk === null);
  }

  private open(cursor: Cursor): void {
    const { file } = this;
    this.reopenAtMs = this.machine.monotonicMs() + this.reopening.nextDelayMs();
    try {
      if (file === null) {
        this.close();
        this.database = new StoreDatabase(this.name, this.machine);
        salvage(NO_REMAINS, this.database.sqlite);
        this.database.prepare(null);
        return;
      }
      if (!this.database || !this.rebuildReason) this.connect(file);
      if (this.rebuildReason) this.rebuild(file, this.rebuildReason, cursor);
    } catch (error) {
      this.failure = troubleOf(error, this.name);
      // The open connection may be the only way left to a removed file.
      if (!this.rebuildReason) this.close();
    }
  }

  private connect(file: string): void {
    this.close();
    finishRebuild(file);
    const backup = readBackup(file);
    this.stats = statSync(file, { throwIfNoEntry: false }) ?? null;
    if (!this.stats) {
      this.rebuildReason = backup || this.summary ? 'removed' : 'new';
    } else if (this.stats.size === 0) {
      this.rebuildReason = 'emptied';
    } else {
      this.database = new StoreDatabase(file, this.machine);
      try {
        if (!this.database.prepare(backup)) this.rebuildReason = 'outdated';
      } catch (error) {
        if (!isUnreadable(error)) throw error;
        this.rebuildReason = 'damaged';
      }
    }
  }

  private rebuild(file: string, reason: RebuildReason, cursor: Cursor): void {
    const remains = {
      database: this.database?.sqlite ?? null,
      backup: readBackup(file),
      summary: this.summary,
      cursor,
    };
    const { keptAs, ...losses } = rebuild(file, reason, remains);
    if (reason !== 'new' && (reason !== 'outdated' || keptAs)) {
      const reportedMs = keptAs || !isLossless(losses) ? DAMAGE_REPORTED_MS : REMOVAL_REPORTED_MS;
      const untilMs = this.machine.monotonicMs() + reportedMs;
      this.lastRebuild = { trouble: rebuilt(file, reason, losses, keptAs), keptAs, untilMs };
    }
    this.summary = null;
    this.backedUp = null;
    this.connect(file);
    if (this.rebuildReason) throw new Error('a newly written database fails its check');
  }

  private attempt(work: (database: StoreDatabase) => void): void {
    try {
      if (this.database && !this.rebuildReason) work(this.database);
    } catch (error) {
      if (isCorruption(error)) this.rebuildReason = 'damaged';
      else this.failure = troubleOf(error, this.name);
    }
  }

  private backUp(database: StoreDatabase, summary: Summary): void {
    const [last, nowMs] = [this.backedUp, this.machine.monotonicMs()];
    if (this.file === null) return;
    if (last && (last.summary.commits === summary.commits || nowMs - last.atMs < BACKUP_INTERVAL_S * 1000)) return;
    writeBackup(this.file, { summary, records: database.records() });
    this.backedUp = { summary, atMs: nowMs };
  }

  private close(): void {
    this.database?.sqlite.close();
    this.database = null;
    this.rebuildReason = null;
  }

  /** SQLite would go on writing to a file that has been removed or cut short, and report no error. */
  private checkFile(): void {
    if (!this.database || !this.stats || this.rebuildReason) return;
    const now = this.statFile();
    if (now === 'unknown') return;
    if (now === 'missing') this.rebuildReason = 'removed';
    else if (now.ino !== this.stats.ino) this.rebuildReason = 'replaced';
    else if (now.size === 0) this.rebuildReason = 'emptied';
    else if (now.size < this.stats.size) this.rebuildReason = 'damaged';
  }

  private noteFileSize(): void {
    const now = this.stats && this.statFile();
    if (now && typeof now === 'object' && now.ino === this.stats?.ino) this.stats = now;
  }

  private statFile(): Stats | 'missing' | 'unknown' {
    try {
      return statSync(this.name);
    } catch (error) {
      return ['ENOENT', 'ENOTDIR'].includes(codeOf(error)) ? 'missing' : 'unknown';
    }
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
      return blocks > 0 && bavail * bsize < MIN_FREE_BYTES ? diskFull(this.file) : null;
    } catch (error) {
      return troubleOf(error, this.file);
    }
  }

  private recentRebuild(): Trouble | null {
    if (!this.lastRebuild) return null;
    const { keptAs, untilMs } = this.lastRebuild;
    if (this.machine.monotonicMs() > untilMs || (keptAs && !existsSync(keptAs))) this.lastRebuild = null;
    return this.lastRebuild?.trouble ?? null;
  }
}
