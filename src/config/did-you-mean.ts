import editDistance from 'damerau-levenshtein';

function normalise(word: string): string {
  return word.toLowerCase().replace(/[\s_-]/g, '');
}

/** The known word that `typed` is a misspelling of, or a part of, as when a key's unit is left off. */
export function closestWord(typed: string, known: readonly string[]): string | undefined {
  const letters = normalise(typed).slice(0, 64);
  const maxEdits = letters.length < 6 ? 1 : 2;
  // The library's cost is quadratic in the longer word, so words that are too long to match are skipped.
  const [nearest] = known
    .filter((word) => normalise(word).length <= letters.length + maxEdits)
    .map((word) => ({ word, edits: editDistance(letters, normalise(word)).steps }))
    .sort((a, b) => a.edits - b.edits);
  if (nearest && nearest.edits <= maxEdits) return nearest.word;
  return letters.length < 3 ? undefined : known.find((word) => normalise(word).includes(letters));
}
