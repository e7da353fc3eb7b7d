import { EventEmitter } from 'node:events';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Bus } from '../common/bus.js';
import type { Log } from '../common/log/log.js';
import { monotonicMs } from '../common/time.js';
import type { Health } from '../common/types/health.js';
import type { Reconfiguration } from '../config/changes.js';
import type { Settings } from '../config/settings.js';
import { readBackup } from './backup.js';
import { stalled, type Trouble } from './faults.js';
import { Outbox } from './outbox.js';
import type { Changes, Contents, RecordKind, Reply } from './protocol.js';
import { Records } from './records.js';
import { StoreWorkerClient } from './worker-client.js';

export const STORE_FILE = 'steadyframe.db';
const TICK_MS = 1000;
const STALLED_AFTER_MS = 10_000;
const STOP_DEADLINE_MS = 2000;
const NO_CHANGES = { events: [], dropped: 0, records: [] };

export interface StoreOptions {
  /** Null keeps everything in memory, and leaves the disk alone. */
  stateDir: string | null;
  outbox: Settings['outbox'];
  log: Log;
  stalledAfterMs?: number;
  /** Every event on it goes into the outbox. */
  bus?: Bus;
}

interface StoreEvents {
  /** A database has been opened, and its records read. What a listener changes joins the next write. */
  loaded: [];
}

/**
 * What outlives the daemon. Once started, nothing here waits for the disk or throws because of it;
 * `trouble` says what is wrong. All that is changed in one turn of the event loop, is stored in one transaction.
 */
export class Store extends EventEmitter<StoreEvents> {
  readonly outbox: Outbox;
  private readonly tables: Records[] = [];
  readonly baselines = this.table('baselines');
  readonly lineTotals = this.table('line_totals');
  /** Those in the backup are there from `start`, so that they hold even if the database never opens. */
  readonly pauses = this.table('pauses');
  readonly closingEvents = this.table('closing_events');
  readonly counters = this.table('counters');
  /** Resolves when the first try to open the database has ended, well or not. */
  readonly opened: Promise<void>;
  private markOpened = (): void => {};
  private readonly file: string | null;
  private readonly thread: StoreWorkerClient;
  private standing: (Trouble & { sinceMs: number }) | null = null;
  private storeId: string | null = null;
  private failing = false;
  private writeWanted = false;
  private readonly flushes = new Set<(saved: boolean) => void>();
  private working: Promise<void> | null = null;
  private askedMs: number | null = null;
  private ticker: NodeJS.Timeout | null = null;

  constructor(private readonly options: StoreOptions) {
    super();
    this.file = options.stateDir === null ? null : join(options.stateDir, STORE_FILE);
    this.thread = new StoreWorkerClient(this.file);
    this.outbox = new Outbox(options.outbox).on('work', () => this.work());
    options.bus?.on('event', (_event, _atMs, json) => this.outbox.add(json));
    options.bus?.on('eventDropped', () => this.outbox.countDropped());
    this.opened = new Promise((resolve) => {
      this.markOpened = resolve;
    });
  }

  /** For the `storage` finding. `sinceMs` is on the monotonic clock. */
  get fault(): (Trouble & { sinceMs: number }) | null {
    return this.standing;
  }

  start(): void {
    if (this.file !== null) this.pauses.load(readBackup(this.file)?.records ?? []);
    this.ticker ??= setInterval(() => this.tick(), TICK_MS);
    this.tick();
  }

  reconfigure({ settings }: Reconfiguration): void {
    this.outbox.reconfigure(settings.outbox);
  }

  healthSection(): Pick<Health, 'outbox'> {
    return { outbox: this.outbox.counters() };
  }

  /** Resolves once what has been changed so far is on the disk, with true, or not all of it got there, with false. */
  async flush(): Promise<boolean> {
    if (!this.ticker) return false;
    const outcome = new Promise<boolean>((resolve) => this.flushes.add(resolve));
    this.write();
    return outcome;
  }

  async stop(): Promise<void> {
    if (!this.ticker) return;
    clearInterval(this.ticker);
    this.ticker = null;
    const closed = Promise.resolve(this.working).then(() => this.exchange({ write: true, close: true }));
    await Promise.race([closed, sleep(STOP_DEADLINE_MS, null, { ref: false })]);
    this.thread.end();
    const lost = this.outbox.counters().in_memory;
    if (lost > 0) this.options.log.warn(`stopping with events that were neither sent nor stored: ${lost}`);
  }

  private table(kind: RecordKind): Records {
    const table = new Records(kind, () => this.onRecordChanged());
    this.tables.push(table);
    return table;
  }

  /** Acknowledgements and expiry ride on the tick, and so do retries. With nothing to do it writes nothing. */
  private tick(): void {
    const { stalledAfterMs = STALLED_AFTER_MS } = this.options;
    if (this.askedMs !== null && monotonicMs() - this.askedMs > stalledAfterMs) {
      this.report(stalled(this.file ?? ':memory:', stalledAfterMs / 1000));
      this.outbox.bypassDisk();
      this.endFlushes(this.flushes, false);
      this.markOpened();
    }
    this.outbox.trim();
    this.write();
  }

  private onRecordChanged(): void {
    if (!this.failing) this.write();
  }

  private write(): void {
    this.writeWanted = true;
    this.work();
  }

  private work(): void {
    if (this.ticker) this.working ??= this.workUntilIdle();
  }

  private async workUntilIdle(): Promise<void> {
    // Lets the caller finish its changes, so that they share a transaction.
    await new Promise(setImmediate);
    while (this.ticker) {
      const write = this.writeWanted || (this.outbox.wantsSaving && !this.failing);
      if (!write && !this.outbox.wantsReading) break;
      this.writeWanted = false;
      await this.exchange({ write, close: false });
    }
    this.working = null;
  }

  private async exchange({ write, close }: { write: boolean; close: boolean }): Promise<void> {
    const { outbox } = this;
    // Totals add to what is stored, so they can only join their events' write once that has been read.
    if (write && this.storeId === null && (close || !this.failing)) await this.ask(NO_CHANGES, false);
    const flushes = write ? [...this.flushes] : [];
    const overflowed = outbox.overflowed;
    // An empty write tests a failing disk, so that all that waits in memory is not copied to its thread every second.
    let reply = write && this.failing && !close ? await this.ask(NO_CHANGES, false) : null;
    if (!reply || reply.saved) reply = write ? await this.save(close) : await this.ask(null, close);

    const { saved, contents, trouble } = reply;
    this.report(trouble);
    this.markOpened();
    outbox.take(contents);
    this.endFlushes(flushes, saved && !overflowed);
  }

  private endFlushes(flushes: Iterable<(saved: boolean) => void>, saved: boolean): void {
    for (const resolve of flushes) {
      this.flushes.delete(resolve);
      resolve(saved);
    }
  }

  private async save(close: boolean): Promise<Reply> {
    const { outbox, tables } = this;
    const reply = await this.ask(
      { ...outbox.takeChanges(), records: tables.flatMap((table) => table.takeChanges()) },
      close,
    );
    this.failing = !reply.saved;
    for (const part of [outbox, ...tables]) part.settle(reply.saved);
    return reply;
  }

  private async ask(changes: Omit<Changes, 'limits'> | null, close: boolean): Promise<Reply> {
    const { outbox } = this;
    this.askedMs = monotonicMs();
    const reply = await this.thread.send({
      cursor: outbox.cursor(),
      changes: changes && { ...changes, limits: outbox.limits },
      close,
    });
    this.askedMs = null;
    if (reply.contents && reply.contents.storeId !== this.storeId) this.load(reply.contents);
    return reply;
  }

  private load({ storeId, records }: Contents): void {
    this.storeId = storeId;
    for (const table of this.tables) table.load(records);
    this.emit('loaded');
  }

  private report(trouble: Trouble | null): void {
    const { log } = this.options;
    // Each rebuild has losses of its own to tell.
    const field = trouble?.kind === 'corrupt' ? 'evidence' : 'kind';
    if (trouble && trouble[field] !== this.standing?.[field]) log.error(`${trouble.evidence} ${trouble.remedy}`);
    if (!trouble && this.standing) log.info(`the database ${this.file} is in order again`);
    this.standing = trouble && { ...trouble, sinceMs: this.standing?.sinceMs ?? monotonicMs() };
  }
}
