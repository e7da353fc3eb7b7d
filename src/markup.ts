/** Makes text safe inside an SVG element or attribute. XML has no way to write control characters. */
export function escapeMarkup(text: string): string {
  return text.replace(/\p{Cc}/gu, ' ').replace(/[<>&"']/g, (character) => `&#${character.charCodeAt(0)};`);
}
