import { chmodSync, existsSync, linkSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf, UserError } from '../../common/errors.js';
import { isGuarded } from './root-only.js';
import { parseRecord } from './status.js';

const FORMAT = 1;

/** A folder that everybody can read and only root can write. Each record appears whole or not at all. */
export class RecordFolder {
  constructor(readonly path: string) {}

  /** `jetson_clocks --restore` writes, as root, whatever a file here tells it to. */
  prepare(): void {
    try {
      if (mkdirSync(this.path, { recursive: true, mode: 0o755 })) chmodSync(this.path, 0o755);
    } catch (error) {
      throw new UserError(
        'clocks_failed',
        `${this.path} cannot be created (${messageOf(error)})`,
        `the clock commands keep their records there`,
      );
    }
    if (!isGuarded(this.path))
      throw new UserError('clocks_failed', `users other than root can write ${this.path}`, `remove it, and try again`);
  }

  pathOf(name: string): string {
    return join(this.path, name);
  }

  has(name: string): boolean {
    return existsSync(this.pathOf(name));
  }

  read<T>(name: string): T | null {
    return this.has(name) ? parseRecord<T>(readFileSync(this.pathOf(name), 'utf8')) : null;
  }

  write(name: string, record: object): void {
    renameSync(this.draft(record), this.pathOf(name));
  }

  /** False if there is one already. */
  create(name: string, record: object): boolean {
    const draft = this.draft(record);
    try {
      linkSync(draft, this.pathOf(name));
      return true;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'EEXIST') return false;
      throw error;
    } finally {
      rmSync(draft);
    }
  }

  remove(name: string): void {
    rmSync(this.pathOf(name), { force: true });
  }

  private draft(record: object): string {
    const draft = this.pathOf(`draft-${process.pid}`);
    try {
      writeFileSync(draft, JSON.stringify({ format: FORMAT, ...record }), { mode: 0o644, flush: true });
      chmodSync(draft, 0o644);
    } catch (error) {
      throw new UserError(
        'clocks_failed',
        `${this.path} cannot be written (${messageOf(error)})`,
        `the clock commands keep their records there`,
      );
    }
    return draft;
  }
}
