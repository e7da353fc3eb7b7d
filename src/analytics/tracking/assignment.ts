export const NONE = -1;

/** The columns that one row may have, and what each pair is worth. Gains are above 0. */
export interface Offers {
  columns: number[];
  gains: number[];
}

interface Column {
  price: number;
  owner: Row | null;
  /** These belong to the search that `searchedFor` started. */
  searchedFor: Row | null;
  distance: number;
  via: Row | null;
  settled: boolean;
}

interface Row {
  offers: Offers;
  profit: number;
  column: number;
}

/**
 * Gives each row at most one column, so that the sum of gains is the greatest: the Hungarian method by shortest
 * augmenting paths. It visits only the pairs on offer, so objects that are far apart cost each other nothing.
 */
export function assign(offers: Offers[], columnCount: number): number[] {
  const columns: Column[] = [];
  for (let index = 0; index < columnCount; index++) {
    columns.push({ price: 0, owner: null, searchedFor: null, distance: 0, via: null, settled: false });
  }
  const rows = offers.map((each): Row => ({ offers: each, profit: 0, column: NONE }));
  for (const row of rows) if (row.offers.columns.length > 0) place(row, columns);
  return rows.map((row) => row.column);
}

function place(newcomer: Row, columns: Column[]): void {
  const reached: number[] = [];
  // The chain of moves ends at a free column, or at a row that goes without.
  let loser = newcomer;
  let end = NONE;
  let distance = 0;
  let length = Number.POSITIVE_INFINITY;
  for (let row: Row | null = newcomer; row; ) {
    if (distance + row.profit < length) {
      length = distance + row.profit;
      loser = row;
    }
    for (let at = 0; at < row.offers.columns.length; at++) {
      const index = row.offers.columns[at] as number;
      const column = columns[index] as Column;
      const through = distance + row.profit + column.price - (row.offers.gains[at] as number);
      if (column.searchedFor !== newcomer) {
        column.searchedFor = newcomer;
        column.settled = false;
        reached.push(index);
      } else if (column.settled || through >= column.distance) continue;
      column.distance = through;
      column.via = row;
    }
    let nearest = NONE;
    distance = length;
    for (const index of reached) {
      const column = columns[index] as Column;
      if (column.settled || column.distance >= distance) continue;
      nearest = index;
      distance = column.distance;
    }
    if (nearest === NONE) break;
    const column = columns[nearest] as Column;
    column.settled = true;
    row = column.owner;
    if (!row) {
      end = nearest;
      length = distance;
    }
  }

  newcomer.profit -= length;
  for (const index of reached) {
    const column = columns[index] as Column;
    if (!column.settled || !column.owner) continue;
    column.price += length - column.distance;
    column.owner.profit -= length - column.distance;
  }
  if (end === NONE) {
    end = loser.column;
    loser.column = NONE;
  }
  while (end !== NONE) {
    const column = columns[end] as Column;
    const row = column.via as Row;
    const freed = row.column;
    column.owner = row;
    row.column = end;
    end = freed;
  }
}
