import type { Field, Key, Section } from './fields.js';
import type { JsonSchema } from './formats.js';
import { MAX_NAME_LENGTH } from './topic-names.js';

function keySchema({ format, doc, default: fallback }: Key): JsonSchema {
  const description = `${doc} Takes ${format.expects}.`;
  if (fallback === undefined) return { description, ...format.json };
  // An empty key means its default.
  return { description, default: fallback, ...(format.json && { anyOf: [format.json, { type: 'null' }] }) };
}

function fieldSchema(field: Field): JsonSchema {
  if (field.kind === 'key') return keySchema(field);
  if (field.kind === 'named') {
    return {
      type: ['object', 'null'],
      maxProperties: field.limit,
      propertyNames: { maxLength: MAX_NAME_LENGTH },
      additionalProperties: fieldSchema(field.each),
    };
  }
  const fields = Object.entries(field.fields);
  const required = fields.filter(([, each]) => each.kind === 'key' && each.default === undefined).map(([name]) => name);
  return {
    properties: Object.fromEntries(fields.map(([name, each]) => [name, fieldSchema(each)])),
    ...(required.length > 0 ? { type: 'object', required } : { type: ['object', 'null'] }),
  };
}

/** For editors and generators. It describes each value's usual spelling, and allows unknown keys. */
export function configJsonSchema(root: Section): JsonSchema {
  return { $schema: 'http://json-schema.org/draft-07/schema#', title: 'steadyframe config', ...fieldSchema(root) };
}
