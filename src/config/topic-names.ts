import type { Reason } from './faults.js';

export const MAX_NAME_LENGTH = 64;

/** Wildcards, the level separator, and characters that make a broker disconnect or that a reader cannot see. */
const INVALID_IN_TOPIC = /[/+#\p{Cc}\p{Cs}\p{Bidi_Control}\p{Noncharacter_Code_Point}]/u;

/** Why a name cannot be one level of an MQTT topic, or null if it can. */
export function topicNameProblem(name: string, forbidden = '/, +, #'): Reason | null {
  if (INVALID_IN_TOPIC.test(name)) {
    return { cause: 'would break an MQTT topic', fix: `leave out ${forbidden} and control characters` };
  }
  if (name.length > MAX_NAME_LENGTH) return { cause: 'is too long', fix: `the limit is ${MAX_NAME_LENGTH} characters` };
  if (name.trim() === '') return { cause: 'has an empty name', fix: 'use letters, digits, - and _' };
  if (name !== name.trim()) return { cause: 'has a space at one end', fix: 'remove it' };
  // Names also become keys of objects and parts of file names.
  if (['__proto__', '.', '..'].includes(name)) return { cause: 'is a reserved name', fix: 'choose another' };
  return null;
}
