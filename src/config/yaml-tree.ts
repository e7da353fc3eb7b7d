import { isAlias, isMap, isScalar, LineCounter, type ParsedNode, Scalar, type YAMLMap } from 'yaml';
import { parseSyntax, QUOTE_FIX, type SyntaxFault } from '../common/yaml-syntax.js';
import type { Fault } from './faults.js';
import type { Origin, RawConfig, RawValue } from './raw-config.js';

/** Counted with every alias expanded. */
export const MAX_VALUES = 50_000;
/** A string may be parsed as a list, once for each alias of it, so a long one counts as several values. */
const CHARACTERS_PER_VALUE = 8;

const STANDARD_TAG = /^tag:yaml\.org,2002:(?:str|int|float|bool|null|map|seq)$/;

/** Turns the nodes of a YAML document into raw values with their line numbers. */
class TreeBuilder {
  private readonly anchors = new Map<string, { value: RawValue; size: number }>();
  valueCount = 0;

  constructor(
    private readonly text: string,
    private readonly originAt: (offset: number) => Origin,
    private readonly faults: Fault[],
  ) {}

  valueOf(node: ParsedNode | null, path: string[]): RawValue {
    if (node === null || this.valueCount > MAX_VALUES) return null;
    if (isAlias(node)) {
      const anchored = this.anchors.get(node.source);
      if (!anchored) this.report(node, path, 'starts with *, but names no earlier anchor', QUOTE_FIX);
      this.count(node, path, anchored?.size ?? 1);
      return anchored?.value ?? null;
    }
    if (node.tag && !STANDARD_TAG.test(node.tag)) {
      this.report(node, path, 'starts with !, which YAML reads as a tag', QUOTE_FIX);
      return null;
    }
    const countBefore = this.valueCount;
    this.count(node, path, isScalar(node) ? Math.ceil(node.source.length / CHARACTERS_PER_VALUE) || 1 : 1);
    let value: RawValue;
    if (isScalar(node)) value = this.textOf(node);
    else if (isMap(node)) value = this.entriesOf(node, path);
    else value = node.items.map((item) => this.valueOf(item, path));
    if (node.anchor) {
      if (value === null) this.report(node, path, 'starts with &, which YAML reads as an anchor', QUOTE_FIX);
      this.anchors.set(node.anchor, { value, size: this.valueCount - countBefore });
    }
    return value;
  }

  private textOf({ type, source }: Scalar.Parsed): string | null {
    if (type === Scalar.PLAIN) return /^(?:~|null|Null|NULL|)$/.test(source) ? null : source;
    return type === Scalar.BLOCK_FOLDED || type === Scalar.BLOCK_LITERAL ? source.trimEnd() : source;
  }

  private entriesOf(node: YAMLMap.Parsed, path: string[]): Map<string, RawConfig> {
    const entries = new Map<string, RawConfig>();
    const merged: RawValue[] = [];
    for (const { key, value } of node.items) {
      // `{ password: a,b }` makes a key of `b`, which may be part of the password and so is not quoted.
      if (!isScalar(key) || value === null) {
        this.report(key ?? node, path, 'holds text that is not "key: value"', `if it is part of a value, ${QUOTE_FIX}`);
      } else if (key.source === '<<' && key.type === Scalar.PLAIN) {
        merged.push(...[this.valueOf(value, path)].flat());
      } else {
        this.addEntry(entries, key, value, [...path, key.source]);
      }
    }
    for (const section of merged) {
      if (!(section instanceof Map)) this.report(node, path, '<< merges sections only', 'give it an alias of one');
      else for (const [name, raw] of section) if (!entries.has(name)) entries.set(name, raw);
    }
    return entries;
  }

  private addEntry(entries: Map<string, RawConfig>, key: Scalar.Parsed, node: ParsedNode, path: string[]): void {
    const earlier = entries.get(key.source)?.origin;
    if (earlier?.kind === 'file') {
      this.report(key, path, `is already set on line ${earlier.line}`, 'remove or rename one of the two');
      return;
    }
    const origin = this.originAt(key.range[0]);
    entries.set(key.source, { value: this.valueOf(node, path), origin, trailingComment: this.trailingComment(node) });
  }

  private trailingComment(node: ParsedNode): string | undefined {
    if (!isScalar(node) || node.type !== Scalar.PLAIN) return undefined;
    const comment = /[ \t]*(#\S+)/y;
    comment.lastIndex = node.range[1];
    return comment.exec(this.text)?.[1];
  }

  private count(node: ParsedNode, path: string[], values: number): void {
    this.valueCount += values;
    if (this.valueCount > MAX_VALUES) {
      this.report(node, path, `takes the file past the limit of ${MAX_VALUES} values`, 'use fewer aliases or points');
    }
  }

  private report(node: ParsedNode, path: string[], cause: string, fix: string): void {
    this.faults.push({ origin: this.originAt(node.range[0]), path, cause, fix });
  }
}

/** One typo causes several parser errors on its line, and only the first is useful. */
function firstOnEachLine(syntaxFaults: SyntaxFault[], lines: LineCounter): SyntaxFault[] {
  return [...new Map(syntaxFaults.toReversed().map((fault) => [lines.linePos(fault.offset).line, fault])).values()];
}

/** Returns null, and adds to `faults`, when the text is too broken for its keys to be checked. */
export function parseYaml(typed: string, file: string, faults: Fault[]): RawConfig | null {
  const text = typed.replace(/\r\n?/g, '\n');
  const lines = new LineCounter();
  lines.addNewLine(0);
  for (const { index } of text.matchAll(/\n/g)) lines.addNewLine(index + 1);
  const originAt = (offset: number): Origin => ({ kind: 'file', file, line: lines.linePos(offset).line });
  const document = parseSyntax(text);
  if (Array.isArray(document)) {
    for (const { offset, cause, fix } of firstOnEachLine(document, lines)) {
      faults.push({ origin: originAt(offset), path: [], cause: `this line ${cause}`, fix });
    }
    return null;
  }
  const builder = new TreeBuilder(text, originAt, faults);
  const value = builder.valueOf(document.contents, []);
  return builder.valueCount > MAX_VALUES ? null : { value, origin: originAt(document.contents?.range[0] ?? 0) };
}
