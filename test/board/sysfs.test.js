import t from 'tap';
import { Sysfs } from '../../dist/common/sysfs.js';
import { simulatedBoard } from '../support/simulated-board/board.js';

t.test('a process that is held up for longer than a read may take still gets the value', async (t) => {
  const board = simulatedBoard(t, 'none');
  board.tree.write('sys/value', 42);
  const reading = new Sysfs(board.root).number('sys/value');
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2100);
  t.equal(await reading, 42);
});
