// The simulated board of the guest: board.js flash | boot | state | set CONDITIONS
import { rmSync, symlinkSync } from 'node:fs';
import { SimulatedBoard } from './simulated-board/board.js';
import { Kernel } from './simulated-board/kernel.js';
import { Tree } from './simulated-board/tree.js';

const FOLDER = '/var/lib/board';
const [command, conditions] = process.argv.slice(2);
const tree = new Tree(`${FOLDER}/root`);

if (command === 'flash') {
  new SimulatedBoard(FOLDER, 'orin-jp6');
  // So that the units' own folders are the ones in use.
  for (const path of ['run', 'var/lib/steadyframe-clocks']) {
    rmSync(`${tree.root}/${path}`, { recursive: true, force: true });
    symlinkSync(`/${path}`, `${tree.root}/${path}`);
  }
} else if (command === 'boot') {
  const kernel = new Kernel(tree);
  kernel.boot(kernel.mode);
} else if (command === 'set') {
  tree.set(JSON.parse(conditions));
} else {
  const board = Object.assign(Object.create(SimulatedBoard.prototype), { tree, kernel: new Kernel(tree) });
  console.log(`${board.state().mode} ${board.isLocked() ? 'locked' : 'free'}`);
}
