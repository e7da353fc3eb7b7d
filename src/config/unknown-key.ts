import { closestWord } from './did-you-mean.js';
import { allFields, type Section } from './fields.js';
import { SCHEMA } from './schema.js';

/** The key of a section that an unknown one was probably meant to be. */
export function intendedKey(typed: string, { fields }: Section): string | undefined {
  const synonym = Object.entries(fields).find(
    ([, field]) => field.kind === 'key' && field.mistakenFor?.includes(typed.toLowerCase()),
  );
  return synonym?.[0] ?? (sectionsWithKey(typed).length > 0 ? undefined : closestWord(typed, Object.keys(fields)));
}

function sectionsWithKey(typed: string): string[] {
  return allFields(SCHEMA)
    .filter(({ path }) => path.at(-1) === typed)
    .map(({ path }) => (path.length === 1 ? 'at the top level' : `under ${path.slice(0, -1).join('.')}`));
}

/** The fix for a key that `section` does not have. `spell` writes a key as the user would. */
export function fixForUnknownKey(typed: string, section: Section, spell: (key: string) => string): string {
  if (/^[^\S ]/.test(typed)) return 'it is indented with non-breaking spaces; use plain ones';
  if (/^\w+[:=]/.test(typed)) return 'write "key: value", with a colon and a space';
  if (/^\w+\.\w/.test(typed)) return 'write each level on a line of its own, indented under the one before';
  const intended = intendedKey(typed, section);
  if (intended) return `did you mean ${spell(intended)}?`;
  const sections = sectionsWithKey(typed);
  if (sections.length > 0) return `it belongs ${sections.join(' or ')}`;
  return `the keys here are ${Object.keys(section.fields).join(', ')}`;
}
