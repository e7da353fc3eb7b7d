import { execFileSync } from 'node:child_process';

/** Runs ImageMagick, and gives what it prints. A string is split into words, and an array's items each stay whole. */
export function convert(...parts) {
  const words = parts.flatMap((part) => (Array.isArray(part) ? part : part.split(' ').filter(Boolean)));
  return execFileSync('convert', words, { maxBuffer: 2 ** 30 });
}
