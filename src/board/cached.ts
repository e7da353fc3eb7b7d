import { monotonicMs } from '../common/time.js';

/** Gives a function that asks `read` again only when its last answer is older than `lifeMs`. */
export function cached<T>(lifeMs: number, read: () => Promise<T>): () => Promise<T> {
  let last: { atMs: number; answer: Promise<T> } | undefined;
  return () => {
    if (!last || monotonicMs() - last.atMs > lifeMs) last = { atMs: monotonicMs(), answer: read() };
    return last.answer;
  };
}
