/** Edits from one word to the other, a swap of neighbours counting as one. */
function editDistance(from: string, to: string): number {
  const rows: number[][] = [];
  const at = (i: number, j: number): number => (i < 0 || j < 0 ? Math.max(i, j) + 1 : (rows[i]?.[j] ?? 0));
  for (let i = 0; i < from.length; i++) {
    const row: number[] = [];
    rows.push(row);
    for (let j = 0; j < to.length; j++) {
      const swapped = i > 0 && j > 0 && from[i] === to[j - 1] && from[i - 1] === to[j];
      const replaced = at(i - 1, j - 1) + (from[i] === to[j] ? 0 : 1);
      row.push(Math.min(at(i - 1, j) + 1, at(i, j - 1) + 1, replaced, swapped ? at(i - 2, j - 2) + 1 : replaced));
    }
  }
  return at(from.length - 1, to.length - 1);
}

function lettersOf(word: string): string {
  return word.toLowerCase().replace(/[\s_-]/g, '');
}

/** The known word that `typed` is a misspelling of, or a part of, as when a key's unit is left off. */
export function closestWord(typed: string, known: readonly string[]): string | undefined {
  const letters = lettersOf(typed).slice(0, 64);
  const mostEdits = letters.length < 6 ? 1 : 2;
  const [nearest] = known
    .map((word) => ({ word, edits: editDistance(letters, lettersOf(word)) }))
    .sort((a, b) => a.edits - b.edits);
  if (nearest && nearest.edits <= mostEdits) return nearest.word;
  return letters.length < 3 ? undefined : known.find((word) => lettersOf(word).includes(letters));
}
