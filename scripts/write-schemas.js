// Writes dist/schemas: the payloads' from the types that src/api.ts exports, and the config's from its schema.
import { mkdirSync, statSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { configJsonSchema } from '../dist/config/json-schema.js';
import { SCHEMA } from '../dist/config/schema.js';

const PAYLOADS = {
  detections: 'DetectionsPayload',
  counts: 'CountsPayload',
  health: 'HealthPayload',
  event: 'EventPayload',
  reply: 'ReplyPayload',
  'trigger-reply': 'TriggerReplyPayload',
  'snapshot-reply': 'SnapshotReplyPayload',
  'pause-reply': 'PauseReplyPayload',
  'reset-counts-reply': 'ResetCountsReplyPayload',
};

const path = (relative) => fileURLToPath(new URL(`../${relative}`, import.meta.url));
const schemaFile = (name) => path(`dist/schemas/${name}.json`);
const changedMs = (file) => statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;

function write(name, schema) {
  writeFileSync(schemaFile(name), `${JSON.stringify(schema, null, 2)}\n`);
}

/** Later releases may add causes, and a consumer's schema must let those through. */
function withOpenCauses(schema) {
  const { definitions } = schema;
  if (definitions.Cause) definitions.Cause = { type: 'string', examples: definitions.Cause.enum };
  return schema;
}

/** The same for types of event, of which then only the head is known. */
function withOpenEventTypes(schema, head) {
  const kinds = schema.definitions.EventPayload.anyOf;
  const known = kinds.flatMap(({ properties: { type } }) => type.enum ?? type.const);
  const type = { type: 'string', not: { enum: [...new Set(known)] } };
  kinds.push({ ...head, properties: { ...head.properties, type }, required: [...head.required, 'type'] });
  return schema;
}

async function writeSchemas() {
  const { createGenerator } = await import('ts-json-schema-generator');
  const generator = createGenerator({
    path: path('src/api.ts'),
    tsconfig: path('tsconfig.json'),
    skipTypeCheck: true,
    additionalProperties: true,
  });
  mkdirSync(path('dist/schemas'), { recursive: true });
  const head = generator.createSchema('EventHead').definitions.EventHead;
  for (const [name, type] of Object.entries(PAYLOADS)) {
    const schema = withOpenCauses(generator.createSchema(type));
    write(name, name === 'event' ? withOpenEventTypes(schema, head) : schema);
  }
  write('config', configJsonSchema(SCHEMA));
}

// The compiler rewrites its record whenever a source has changed. The config's schema is the last to be written.
const sourcesMs = Math.max(changedMs(path('dist/.tsbuildinfo')), changedMs(fileURLToPath(import.meta.url)));
if (changedMs(schemaFile('config')) <= sourcesMs) await writeSchemas();
