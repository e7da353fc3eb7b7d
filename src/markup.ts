/** Makes text safe inside an SVG element or attribute. XML has no way to write control characters or noncharacters. */
export function escapeMarkup(text: string): string {
  return text
    .replace(/[\p{Cc}\p{Noncharacter_Code_Point}]/gu, ' ')
    .replace(/[<>&"']/g, (character) => `&#${character.charCodeAt(0)};`);
}
