import { constants, readFile } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';

/** A read has 2 s. They are counted in checks, so that a process which was itself held up blames no file. */
const [CHECK_EVERY_MS, MOST_CHECKS] = [100, 20];
// Node.js takes a number here too, which its type declarations do not know.
const WITHOUT_WAITING = (constants.O_RDONLY | constants.O_NONBLOCK) as unknown as string;

/** Null for a file that is absent or unreadable. It never retries: a sensor that is off gives EAGAIN for ever. */
export function readText(path: string): Promise<string | null> {
  return new Promise((resolve) => {
    readFile(path, { encoding: 'utf8', flag: WITHOUT_WAITING }, (error, text) => resolve(error ? null : text.trim()));
  });
}

/** The board's files, under one root. Paths are relative to it, and whatever cannot be read is null. */
export class Sysfs {
  /** A read that hangs in a driver keeps a pool thread, so that file is left alone until it returns. */
  private readonly overdue = new Set<string>();

  constructor(readonly root: string) {}

  async text(path: string): Promise<string | null> {
    if (this.overdue.has(path)) return null;
    return new Promise((resolve) => {
      let checks = 0;
      const watch = setInterval(() => {
        if (++checks < MOST_CHECKS) return;
        clearInterval(watch);
        this.overdue.add(path);
        resolve(null);
      }, CHECK_EVERY_MS);
      void readText(join(this.root, path)).then((text) => {
        clearInterval(watch);
        this.overdue.delete(path);
        resolve(text);
      });
    });
  }

  async number(path: string, divisor = 1): Promise<number | null> {
    const text = await this.text(path);
    return text !== null && /^-?\d{1,20}$/.test(text) ? Number(text) / divisor : null;
  }

  /** For a value whose place depends on the release. */
  async firstNumber(paths: string[], divisor = 1): Promise<number | null> {
    for (const path of paths) {
      const value = await this.number(path, divisor);
      if (value !== null) return value;
    }
    return null;
  }

  /** The paths of the matching entries, `cpu2` before `cpu10`. */
  async list(folder: string, pattern: RegExp): Promise<string[]> {
    const names = await readdir(join(this.root, folder)).catch((): string[] => []);
    return names
      .filter((name) => pattern.test(name))
      .sort((a, b) => a.length - b.length || (a < b ? -1 : 1))
      .map((name) => `${folder}/${name}`);
  }

  /** Devices with the content of the file that names each, since their numbers change from boot to boot. */
  async named(folder: string, pattern: RegExp, nameFile: string): Promise<{ path: string; name: string }[]> {
    const paths = await this.list(folder, pattern);
    return Promise.all(paths.map(async (path) => ({ path, name: (await this.text(`${path}/${nameFile}`)) ?? '' })));
  }
}
