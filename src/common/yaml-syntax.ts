import { Composer, CST, type Document, type ErrorCode, Lexer, Parser } from 'yaml';

export const MAX_NESTING = 16;

export interface SyntaxFault {
  offset: number;
  problem: string;
}

export const QUOTE_IT = "put the value in 'single quotes'";

const ALIGN_KEYS = 'line up the keys of a section, and put a space after each colon';
const TAB_INDENT = 'is indented with a tab; YAML needs spaces';
const NOT_YAML = `is not valid YAML; check the indentation, brackets and commas, or ${QUOTE_IT}`;

/** The parser's own messages are never shown, because they quote the source and with it any password. */
const PROBLEMS: Partial<Record<ErrorCode, string>> = {
  TAB_AS_INDENT: TAB_INDENT,
  BAD_DQ_ESCAPE: `has a backslash that "double quotes" read as an escape; ${QUOTE_IT}`,
  BAD_INDENT: `is indented wrongly, or follows an unclosed bracket; ${ALIGN_KEYS}`,
  BAD_SCALAR_START: `has a value that starts with a character that YAML reserves; ${QUOTE_IT}`,
  BLOCK_AS_IMPLICIT_KEY: `runs into another key; line up the next line, or, if the value holds ": ", ${QUOTE_IT}`,
  MISSING_CHAR: 'lacks something; add the closing bracket, the comma, or the colon and space after the key',
  MULTILINE_IMPLICIT_KEY: `is not of the form "key: value"; ${ALIGN_KEYS}`,
};

/** Hard to see, and the parser stumbles over them on other lines or for other reasons. */
const PASTING_SLIPS: [pattern: RegExp, problem: string][] = [
  [/^ *\t[ \t]*[\w-]/gm, TAB_INDENT],
  [/^ *(?:[\w-]+:)?\u00a0/gm, 'has a non-breaking space; type a plain one in its place'],
  [/^```/gm, 'is a Markdown fence; remove it'],
];

function findPastingSlips(text: string): SyntaxFault[] {
  return PASTING_SLIPS.flatMap(([pattern, problem]) =>
    [...text.matchAll(pattern)].map(({ index }) => ({ offset: index, problem })),
  );
}

function isUnclosedQuote(lexeme: string): boolean {
  return /^["']/.test(lexeme) && (lexeme.length === 1 || !lexeme.endsWith(lexeme.charAt(0)));
}

/** Stops at a fault that makes the rest meaningless, before the parser has spent time or stack on it. */
function tokenise(text: string, mostLexemes: number): CST.Token[] | SyntaxFault {
  const parser = new Parser();
  const tokens: CST.Token[] = [];
  let isUnquotedScalar = false;
  let lexemes = 0;
  for (const lexeme of new Lexer().lex(text)) {
    const { offset } = parser;
    if (++lexemes > mostLexemes) return { offset, problem: `is past the limit of ${mostLexemes} words and signs` };
    // The parser would report this where the text ends, far from the quote.
    if (!isUnquotedScalar && isUnclosedQuote(lexeme)) return { offset, problem: 'opens a quote; close it' };
    isUnquotedScalar = lexeme === CST.SCALAR;
    tokens.push(...parser.next(lexeme));
    if (tokens.at(-1)?.type === 'error') break;
    // Besides collections, the stack holds the document and the current scalar.
    if (parser.stack.length > MAX_NESTING + 2) {
      return { offset, problem: `nests deeper than the limit of ${MAX_NESTING} levels; check the brackets` };
    }
  }
  return [...tokens, ...parser.end()];
}

function isEmpty({ contents }: Document.Parsed): boolean {
  return contents === null || contents.range[0] === contents.range[1];
}

function compose(tokens: CST.Token[], length: number): Document.Parsed[] {
  // The check for repeated keys takes quadratic time.
  const composer = new Composer({ schema: 'failsafe', uniqueKeys: false, logLevel: 'error' });
  // There can be an error for each character, and their stacks would take a thousand times the text's memory.
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  try {
    return [...composer.compose(tokens, true, length)];
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
  }
}

/** Parses YAML or JSON, leaving every scalar as text. */
export function parseSyntax(text: string, mostLexemes = Number.POSITIVE_INFINITY): Document.Parsed | SyntaxFault[] {
  const tokens = tokenise(text, mostLexemes);
  if (!Array.isArray(tokens)) return [tokens];
  const documents = compose(tokens, text.length);
  const faults = documents
    .flatMap((document) => document.errors)
    .map(({ code, pos }) => ({ offset: pos[0], problem: PROBLEMS[code] ?? NOT_YAML }));
  if (faults.length > 0) {
    const slips = findPastingSlips(text);
    return slips.length > 0 ? slips : faults;
  }
  const [first = documents[0] as Document.Parsed, second] = documents.filter((document) => !isEmpty(document));
  return second ? [{ offset: second.range[0], problem: 'starts a second document; remove the --- line' }] : first;
}
