const TAKES_NO_CELL = /[\p{Mn}\p{Me}\p{Cf}]/u;
const TAKES_TWO_CELLS =
  /[\u1100-\u115f\u2e80-\ua4cf\uac00-\ud7a3\uf900-\ufaff\ufe30-\ufe6f\uff00-\uff60\uffe0-\uffe6\u{20000}-\u{3fffd}\p{Emoji_Presentation}]/u;
const PLAIN = /^[ -~]*$/;

function cellsOf(character: string): number {
  if (TAKES_NO_CELL.test(character)) return 0;
  return TAKES_TWO_CELLS.test(character) ? 2 : 1;
}

/** In a terminal's cells. */
export function widthOf(text: string): number {
  return PLAIN.test(text) ? text.length : [...text].reduce((sum, character) => sum + cellsOf(character), 0);
}

/** Text that is too wide ends in an ellipsis. */
export function clip(text: string, width: number): string {
  if (widthOf(text) <= width) return text;
  let kept = '';
  let room = width - 1;
  for (const character of text) {
    room -= cellsOf(character);
    if (room < 0) break;
    kept += character;
  }
  return `${kept}…`;
}
