import fc from 'fast-check';
import t from 'tap';
import { linearAssignment, UNASSIGNED } from '../../../dist/analytics/tracking/assignment.js';

const COLUMNS = 5;

function bestByBruteForce([row, ...rest], used = []) {
  if (!row) return 0;
  const withOne = row.map((gain, column) =>
    used.includes(column) ? 0 : gain + bestByBruteForce(rest, [...used, column]),
  );
  return Math.max(bestByBruteForce(rest, used), ...withOne);
}

t.test('no other assignment has a lower total cost', async (t) => {
  const gain = fc.integer({ min: -6, max: 9 }).map((value) => Math.max(0, value));
  const table = fc.array(fc.array(gain, { minLength: COLUMNS, maxLength: COLUMNS }), { maxLength: 6 });
  const property = fc.property(table, (rows) => {
    const costMatrix = rows.map((row) => ({
      columns: [...row.keys()].filter((column) => row[column] > 0),
      costs: row.filter(Boolean).map((value) => -value),
    }));
    const columns = linearAssignment(costMatrix, COLUMNS);
    const taken = columns.filter((column) => column !== UNASSIGNED);
    const sum = columns.reduce((total, column, row) => total + (rows[row][column] ?? 0), 0);
    const isAllowed = columns.every((column, row) => column === UNASSIGNED || rows[row][column] > 0);
    return isAllowed && new Set(taken).size === taken.length && sum === bestByBruteForce(rows);
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 7, numRuns: 400 }));
});
