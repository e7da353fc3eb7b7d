export const UNASSIGNED = -1;

/** One row of a sparse cost matrix. Leaving a row unassigned costs 0, so it lists only pairs with a negative cost. */
export interface CostRow {
  columns: number[];
  costs: number[];
}

interface Column {
  potential: number;
  assignedRow: Row | null;
  /** The row whose shortest-path search the next three fields belong to. */
  searchRoot: Row | null;
  distance: number;
  predecessor: Row | null;
  visited: boolean;
}

interface Row {
  entries: CostRow;
  potential: number;
  column: number;
}

/**
 * Returns each row's column, or UNASSIGNED, so that the total cost is minimal. This is the Hungarian method with
 * shortest augmenting paths. It visits only the listed pairs, so objects that are far apart add no work.
 */
export function linearAssignment(costMatrix: CostRow[], columnCount: number): number[] {
  const columns: Column[] = [];
  for (let index = 0; index < columnCount; index++) {
    columns.push({ potential: 0, assignedRow: null, searchRoot: null, distance: 0, predecessor: null, visited: false });
  }
  const rows = costMatrix.map((entries): Row => ({ entries, potential: 0, column: UNASSIGNED }));
  for (const row of rows) if (row.entries.columns.length > 0) augment(row, columns);
  return rows.map((row) => row.column);
}

/** Adds one row to the assignment, by Dijkstra's algorithm over the reduced costs. */
function augment(root: Row, columns: Column[]): void {
  const reached: number[] = [];
  // The path ends at a free column, or at a row that loses its column.
  let displacedRow = root;
  let end = UNASSIGNED;
  let distance = 0;
  let pathLength = Number.POSITIVE_INFINITY;
  for (let row: Row | null = root; row; ) {
    if (distance + row.potential < pathLength) {
      pathLength = distance + row.potential;
      displacedRow = row;
    }
    for (let at = 0; at < row.entries.columns.length; at++) {
      const index = row.entries.columns[at] as number;
      const column = columns[index] as Column;
      const newDistance = distance + row.potential + column.potential + (row.entries.costs[at] as number);
      if (column.searchRoot !== root) {
        column.searchRoot = root;
        column.visited = false;
        reached.push(index);
      } else if (column.visited || newDistance >= column.distance) continue;
      column.distance = newDistance;
      column.predecessor = row;
    }
    let nearest = UNASSIGNED;
    distance = pathLength;
    for (const index of reached) {
      const column = columns[index] as Column;
      if (column.visited || column.distance >= distance) continue;
      nearest = index;
      distance = column.distance;
    }
    if (nearest === UNASSIGNED) break;
    const column = columns[nearest] as Column;
    column.visited = true;
    row = column.assignedRow;
    if (!row) {
      end = nearest;
      pathLength = distance;
    }
  }

  root.potential -= pathLength;
  for (const index of reached) {
    const column = columns[index] as Column;
    if (!column.visited || !column.assignedRow) continue;
    column.potential += pathLength - column.distance;
    column.assignedRow.potential -= pathLength - column.distance;
  }
  if (end === UNASSIGNED) {
    end = displacedRow.column;
    displacedRow.column = UNASSIGNED;
  }
  while (end !== UNASSIGNED) {
    const column = columns[end] as Column;
    const row = column.predecessor as Row;
    const freed = row.column;
    column.assignedRow = row;
    row.column = end;
    end = freed;
  }
}
