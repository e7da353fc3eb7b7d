import { constants, readFile } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';

/** A read times out after 2 s. Time is counted in timer ticks, so a stall of this process does not cause a timeout. */
const [CHECK_INTERVAL_MS, MAX_CHECKS] = [100, 20];
// Node.js takes a number here too, which its type declarations do not know.
const NON_BLOCKING = (constants.O_RDONLY | constants.O_NONBLOCK) as unknown as string;

/** Null for a file that is absent or unreadable. It never retries: a sensor that is off always returns EAGAIN. */
export function readText(path: string): Promise<string | null> {
  return new Promise((resolve) => {
    readFile(path, { encoding: 'utf8', flag: NON_BLOCKING }, (error, text) => resolve(error ? null : text.trim()));
  });
}

/** The board's files, under one root. Paths are relative to it, and a file that cannot be read is null. */
export class Sysfs {
  /** A read that hangs in a driver blocks a thread of the pool, so that file is not read again until it returns. */
  private readonly overdue = new Set<string>();

  constructor(readonly root: string) {}

  async text(path: string): Promise<string | null> {
    if (this.overdue.has(path)) return null;
    return new Promise((resolve) => {
      let checks = 0;
      const timer = setInterval(() => {
        if (++checks < MAX_CHECKS) return;
        clearInterval(timer);
        this.overdue.add(path);
        resolve(null);
      }, CHECK_INTERVAL_MS);
      void readText(join(this.root, path)).then((text) => {
        clearInterval(timer);
        this.overdue.delete(path);
        resolve(text);
      });
    });
  }

  async number(path: string, divisor = 1): Promise<number | null> {
    const text = await this.text(path);
    return text !== null && /^-?\d{1,20}$/.test(text) ? Number(text) / divisor : null;
  }

  /** For a value whose path depends on the L4T release. */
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

  /** Lists devices with their names from `nameFile`, since their numbers change from boot to boot. */
  async named(folder: string, pattern: RegExp, nameFile: string): Promise<{ path: string; name: string }[]> {
    const paths = await this.list(folder, pattern);
    return Promise.all(paths.map(async (path) => ({ path, name: (await this.text(`${path}/${nameFile}`)) ?? '' })));
  }
}
