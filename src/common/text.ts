/** One line of a two-column report. A row with no value is left out. */
export type Row = [label: string, value: string | null | undefined | false];

const LABEL_WIDTH = 11;

export function labelledLines(rows: Row[]): string[] {
  const shown = rows.filter(([, value]) => value);
  const width = Math.max(LABEL_WIDTH, ...shown.map(([label]) => label.length + 1));
  return shown.map(([label, value]) => `${label.padEnd(width)} ${value}`);
}

/** Joins the non-empty parts with commas. */
export function joinParts(...parts: Row[1][]): string {
  return parts.filter(Boolean).join(', ');
}

/** Makes text safe inside an SVG element or attribute. XML has no way to write control characters or noncharacters. */
export function escapeMarkup(text: string): string {
  return text
    .replace(/[\p{Cc}\p{Noncharacter_Code_Point}]/gu, ' ')
    .replace(/[<>&"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

const NAMED_ESCAPES: Record<string, string> = { '\n': '\\n', '\r': '\\r', '\t': '\\t' };

/** Escapes the characters that could start a new line, control a terminal or reorder text. */
export function printable(text: string): string {
  return text.replace(
    /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu,
    (character) => NAMED_ESCAPES[character] ?? `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

/** Shortens and escapes untrusted text, so that a message can quote it on one line. */
export function excerpt(text: string, maxLength = 80): string {
  return printable(text.slice(0, maxLength));
}
