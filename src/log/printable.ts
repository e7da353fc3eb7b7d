const NAMED_ESCAPES: Record<string, string> = { '\n': '\\n', '\r': '\\r', '\t': '\\t' };

/** Spells out the characters that could start a new line, drive a terminal or reorder what it shows. */
export function printable(text: string): string {
  return text.replace(
    /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu,
    (character) => NAMED_ESCAPES[character] ?? `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

/** For a message that quotes a file, which may hold anything: on one line, and short. */
export function excerpt(text: string, mostLength = 80): string {
  return printable(text.slice(0, mostLength));
}
