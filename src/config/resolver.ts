import { dirname, resolve } from 'node:path';
import convict from 'convict';
import { UserError } from '../common/errors.js';
import { type Fault, MAX_FAULTS_SHOWN } from './faults.js';
import type { Key, NamedSections, Section } from './fields.js';
import { describeMismatch, type Folders } from './formats.js';
import type { Origin, RawConfig } from './raw-config.js';
import { topicNameProblem } from './topic-names.js';
import { adviseOnUnknownKey, intendedKey } from './unknown-key.js';

type Entry = [name: string, given: RawConfig];

/** A variable's name has neither case nor punctuation, so FRONT_DOOR has to find `front-door`. */
function asInVariable(name: string): string {
  return name.replace(/[^A-Za-z0-9]/g, '_').toUpperCase();
}

function spellKey(name: string, origin: Origin): string {
  return origin.kind === 'environment' ? asInVariable(name) : name;
}

function mayBeCutShort({ secret }: Key, { gluedComment }: RawConfig): boolean {
  return gluedComment !== undefined && (secret === 'password' || (secret === 'url' && gluedComment.includes('@')));
}

/**
 * Checks what was given against the schema and lays it over the defaults. `layers` are in rising order of precedence,
 * and each is checked even where a later one wins. Every section gets a convict instance of its own, because convict
 * neither validates nor fills in sections whose names the user chooses.
 */
export class Resolver {
  private readonly origins = new Map<string, Origin>();

  constructor(
    private readonly home: string | undefined,
    private readonly faults: Fault[],
  ) {}

  /** Where the winning value of a key was written, valid or not. Undefined for a default. */
  originOf(path: string[]): Origin | undefined {
    return this.origins.get(path.join('/'));
  }

  resolveSection(section: Section, layers: RawConfig[], path: string[]): Record<string, unknown> {
    const example = Object.keys(section.fields)[0] ?? '';
    const entries = this.entriesOf(layers, path, (origin) =>
      origin.kind === 'environment'
        ? `is a whole section; set one of its keys, as in ${origin.variable}__${asInVariable(example)}`
        : `must hold "key: value" lines with a space after the colon, such as "${example}: ..."`,
    );
    const misspelled = this.reportUnknownKeys(section, entries, path);
    const layersOf = (name: string): RawConfig[] =>
      entries.filter((entry) => entry[0] === name).map(([, given]) => given);

    const store = this.createStore(section);
    const inner: Record<string, unknown> = {};
    for (const [name, field] of Object.entries(section.fields)) {
      const fieldPath = [...path, name];
      if (field.kind === 'section') inner[name] = this.resolveSection(field, layersOf(name), fieldPath);
      else if (field.kind === 'named') inner[name] = this.resolveNamed(field, layersOf(name), fieldPath);
      else {
        for (const given of layersOf(name)) {
          const value = this.readKey(field, given, fieldPath);
          if (value !== undefined) store.set(name, value);
        }
        const isMissing = field.default === undefined && !this.originOf(fieldPath) && !misspelled.has(name);
        if (isMissing) this.reportMissing(name, field, layers, path);
      }
    }
    const values = { ...store.validate({ allowed: 'strict' }).getProperties(), ...inner };
    return Object.fromEntries(Object.keys(section.fields).map((name) => [name, values[name]]));
  }

  private resolveNamed({ each, limit }: NamedSections, layers: RawConfig[], path: string[]): Record<string, unknown> {
    const example = Object.keys(each.fields)[0] ?? '';
    const entries = this.entriesOf(layers, path, (origin) =>
      origin.kind === 'environment'
        ? `is a whole section; set one key, as in ${origin.variable}__NAME__${asInVariable(example)}`
        : `must hold names, each with its keys under it, as in "NAME: { ${example}: ... }"`,
    );
    const exactNames = entries.filter(([, { origin }]) => origin.kind !== 'environment').map(([name]) => name);
    const layersByName = new Map<string, RawConfig[]>();
    for (const [typed, given] of entries) {
      const name = given.origin.kind === 'environment' ? this.nameMeantBy(typed, given, exactNames) : typed;
      const problem = topicNameProblem(name);
      if (problem) this.fault(given, [...path, name], problem);
      if (!layersByName.has(name) && layersByName.size === limit) {
        this.fault(given, path, `has more than the limit of ${limit} ${path.at(-1)}; remove some`);
        break;
      }
      layersByName.set(name, [...(layersByName.get(name) ?? []), given]);
    }
    return Object.fromEntries(
      [...layersByName].map(([name, named]) => [name, this.resolveSection(each, named, [...path, name])]),
    );
  }

  private nameMeantBy(partOfVariable: string, given: RawConfig, names: string[]): string {
    const matches = new Set(names.filter((name) => asInVariable(name) === asInVariable(partOfVariable)));
    if (matches.size > 1) this.fault(given, [], `could mean ${[...matches].join(' or ')}; rename one of them`);
    return [...matches][0] ?? partOfVariable;
  }

  private entriesOf(layers: RawConfig[], path: string[], describeWrongShape: (origin: Origin) => string): Entry[] {
    return layers.flatMap((given) => {
      const { value } = given;
      if (value instanceof Map) return [...value];
      if (value !== null && value.length > 0) this.fault(given, path, describeWrongShape(given.origin));
      return [];
    });
  }

  /** Gives the keys that the unknown ones were meant to be, which then need not be reported as missing too. */
  private reportUnknownKeys(section: Section, entries: Entry[], path: string[]): Set<string | undefined> {
    const unknown = entries.filter(([name]) => !Object.hasOwn(section.fields, name)).slice(0, MAX_FAULTS_SHOWN + 1);
    for (const [name, given] of unknown) {
      const advice = adviseOnUnknownKey(name, section, (key) => spellKey(key, given.origin));
      const subject = given.origin.kind === 'environment' ? ` ${asInVariable(name)}` : '';
      this.fault(given, [...path, name], `unknown key${subject}; ${advice}`);
    }
    return new Set(unknown.map(([name]) => intendedKey(name, section)));
  }

  private reportMissing(name: string, { format }: Key, layers: RawConfig[], path: string[]): void {
    const [first] = layers;
    // A section of the wrong shape has its fault already.
    if (!first || layers.some(({ value }) => !(value instanceof Map) && value?.length)) return;
    const problem = `${first.origin.kind === 'file' ? '' : `${path.join('.')} `}has no ${name}`;
    this.fault(first, path, `${problem}; set ${spellKey(name, first.origin)} to ${format.expects}`);
  }

  private createStore({ fields }: Section): convict.Config<Record<string, unknown>> {
    const schema: Record<string, convict.SchemaObj> = {};
    for (const [name, field] of Object.entries(fields)) {
      if (field.kind !== 'key') continue;
      const format = (value: unknown): void => {
        if (field.format.read(value, { base: '/', home: this.home }) === undefined) {
          throw new Error(`must be ${field.format.expects}`);
        }
      };
      const nullable = field.default === null;
      schema[name] = { format, nullable, default: field.default, doc: field.doc, sensitive: Boolean(field.secret) };
    }
    return convict<Record<string, unknown>>(schema, { env: {}, args: [] });
  }

  /** Gives undefined when the value is at fault, or is left empty to ask for the default. */
  private readKey(key: Key, given: RawConfig, path: string[]): unknown {
    const { value, origin } = given;
    const isCutShort = mayBeCutShort(key, given);
    if (!isCutShort && (value === null || (value === '' && key.default === null))) return undefined;
    this.origins.set(path.join('/'), origin);
    if (isCutShort) {
      const fix = "put the whole value in 'single quotes', or, if that is a comment, put a space after the #";
      return this.fault(given, path, `YAML drops everything from the # on; ${fix}`);
    }
    try {
      const read = key.format.read(value, this.foldersFor(origin));
      return read ?? this.fault(given, path, describeMismatch(key.format, value, key.secret !== undefined));
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      return this.fault(given, path, error.message);
    }
  }

  private foldersFor(origin: Origin): Folders {
    return { base: origin.kind === 'file' ? dirname(resolve(origin.file)) : '.', home: this.home };
  }

  private fault({ origin }: RawConfig, path: string[], problem: string): undefined {
    this.faults.push({ origin, path, problem });
  }
}
