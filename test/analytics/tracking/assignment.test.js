import fc from 'fast-check';
import t from 'tap';
import { assign, NONE } from '../../../dist/analytics/tracking/assignment.js';

const COLUMNS = 5;

function bestByTrying([row, ...rest], used = []) {
  if (!row) return 0;
  const withOne = row.map((gain, column) => (used.includes(column) ? 0 : gain + bestByTrying(rest, [...used, column])));
  return Math.max(bestByTrying(rest, used), ...withOne);
}

t.test('no other pairing gains more', async (t) => {
  const gain = fc.integer({ min: -6, max: 9 }).map((value) => Math.max(0, value));
  const table = fc.array(fc.array(gain, { minLength: COLUMNS, maxLength: COLUMNS }), { maxLength: 6 });
  const property = fc.property(table, (rows) => {
    const offers = rows.map((row) => ({
      columns: [...row.keys()].filter((column) => row[column] > 0),
      gains: row.filter(Boolean),
    }));
    const columns = assign(offers, COLUMNS);
    const taken = columns.filter((column) => column !== NONE);
    const sum = columns.reduce((total, column, row) => total + (rows[row][column] ?? 0), 0);
    const isOffered = columns.every((column, row) => column === NONE || rows[row][column] > 0);
    return isOffered && new Set(taken).size === taken.length && sum === bestByTrying(rows);
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 7, numRuns: 400 }));
});
