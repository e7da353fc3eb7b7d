import { readSync, writeSync } from 'node:fs';
import { Tree } from '../tree.js';

/** The wrapper in the board's `bin` passes the board's folder first. */
export function standIn(program) {
  const [root, ...args] = process.argv.slice(2);
  const tree = new Tree(root);
  tree.noteCall(program, args);
  return { tree, args };
}

/** Ends quietly once nobody reads, as SIGPIPE would have it. */
export function say(...lines) {
  try {
    writeSync(1, `${lines.join('\n')}\n`);
  } catch {
    process.exit(1);
  }
}

export function quit(status, ...lines) {
  say(...lines);
  process.exit(status);
}

/** Waits for as long as stdin stays open and silent. Gives '' at its end. */
export function ask(question) {
  say(question);
  const answer = Buffer.alloc(80);
  return answer.toString('utf8', 0, readSync(0, answer)).trim();
}
