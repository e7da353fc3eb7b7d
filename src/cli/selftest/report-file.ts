import { fsyncSync, ftruncateSync, openSync, writeSync } from 'node:fs';
import { resolve } from 'node:path';
import { codeOf, UserError } from '../../common/errors.js';
import type { Report } from './report.js';

function defaultName(): string {
  return `steadyframe-selftest-${new Date().toISOString().replace(/[-:]|\.\d+/g, '')}.json`;
}

/** A new file, which each report replaces. It is opened once, so that root never writes through somebody's link. */
export class ReportFile {
  readonly path: string;
  /** Whether it holds the last report. */
  isSaved = false;
  private descriptor: number | undefined;

  constructor(path = defaultName()) {
    this.path = resolve(path);
  }

  save(report: Report): void {
    const bytes = Buffer.from(`${JSON.stringify(report, null, 2)}\n`);
    this.isSaved = false;
    try {
      this.descriptor ??= openSync(this.path, 'wx');
      for (let at = 0; at < bytes.length; ) at += writeSync(this.descriptor, bytes, at, bytes.length - at, at);
      ftruncateSync(this.descriptor, bytes.length);
      fsyncSync(this.descriptor);
    } catch (error) {
      const fault = codeOf(error) === 'EEXIST' ? 'is there already' : `cannot be written (${codeOf(error)})`;
      throw new UserError('bad_usage', `the report ${this.path} ${fault}`, `name another with --report`);
    }
    this.isSaved = true;
  }
}
