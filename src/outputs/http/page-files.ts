import { readdirSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { extname, join } from 'node:path';
import { packagePath } from '../../common/package.js';
import { HttpError, type HttpResponse } from './response.js';

const FOLDER = packagePath('assets/web');
const TYPES: Record<string, string> = {
  '.html': 'text/html; charset=utf-8',
  '.js': 'text/javascript; charset=utf-8',
  '.css': 'text/css; charset=utf-8',
  '.svg': 'image/svg+xml',
};

let files: Map<string, string> | undefined;

/** A request's path is only used as a key of this map, and never as a file path. */
function listFiles(): Map<string, string> {
  const { resolve } = createRequire(import.meta.url);
  return new Map([
    ...readdirSync(FOLDER).map((name): [string, string] => [name, join(FOLDER, name)]),
    ['uplot.js', resolve('uplot/dist/uPlot.iife.min.js')],
    ['uplot.css', resolve('uplot/dist/uPlot.min.css')],
  ]);
}

export async function pageFile(name: string): Promise<HttpResponse> {
  files ??= listFiles();
  const [path, type] = [files.get(name), TYPES[extname(name)]];
  if (!path || !type) throw new HttpError(404, 'the page has no such file; reload the page');
  return { type, body: [await readFile(path)] };
}
