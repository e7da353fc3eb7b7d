export const MAX_NAME_LENGTH = 64;

/** Wildcards, the level separator, and what makes a broker drop the connection or a reader miss a character. */
const BREAKS_A_TOPIC = /[/+#\p{Cc}\p{Cs}\p{Bidi_Control}\p{Noncharacter_Code_Point}]/u;

/** Why a name cannot be one level of an MQTT topic, or null if it can. */
export function topicNameProblem(name: string): string | null {
  if (BREAKS_A_TOPIC.test(name)) return 'would break an MQTT topic; leave out /, +, # and control characters';
  if (name.length > MAX_NAME_LENGTH) return `is too long; the limit is ${MAX_NAME_LENGTH} characters`;
  if (name.trim() === '') return 'has an empty name; use letters, digits, - and _';
  if (name !== name.trim()) return 'has a space at one end; remove it';
  // Names also become keys of objects and parts of file names.
  if (['__proto__', '.', '..'].includes(name)) return 'is a reserved name; choose another';
  return null;
}
