import { Composer, CST, type Document, type ErrorCode, Lexer, Parser } from 'yaml';
import type { Problem } from './errors.js';

export const MAX_NESTING = 16;

/** The cause completes "this line ...". */
type SyntaxProblem = Pick<Problem, 'cause' | 'fix'>;

export interface SyntaxFault extends SyntaxProblem {
  offset: number;
}

export const QUOTE_FIX = "put the value in 'single quotes'";

const ALIGN_FIX = 'line up the keys of a section, and put a space after each colon';
const TAB_INDENT = { cause: 'is indented with a tab', fix: 'YAML needs spaces' };
const NOT_YAML = { cause: 'is not valid YAML', fix: `check the indentation, brackets and commas, or ${QUOTE_FIX}` };

/** The parser's own messages are never shown, because they quote the source and with it any password. */
const PROBLEMS: Partial<Record<ErrorCode, SyntaxProblem>> = {
  TAB_AS_INDENT: TAB_INDENT,
  BAD_DQ_ESCAPE: { cause: 'has a backslash that "double quotes" read as an escape', fix: QUOTE_FIX },
  BAD_INDENT: { cause: 'is indented wrongly, or follows an unclosed bracket', fix: ALIGN_FIX },
  BAD_SCALAR_START: { cause: 'has a value that starts with a character that YAML reserves', fix: QUOTE_FIX },
  BLOCK_AS_IMPLICIT_KEY: {
    cause: 'runs into another key',
    fix: `line up the next line, or, if the value holds ": ", ${QUOTE_FIX}`,
  },
  MISSING_CHAR: {
    cause: 'is incomplete',
    fix: 'add the closing bracket, the comma, or the colon and space after the key',
  },
  MULTILINE_IMPLICIT_KEY: { cause: 'is not of the form "key: value"', fix: ALIGN_FIX },
};

/** These are hard to see, and the parser reports them on the wrong line or with a misleading reason. */
const PASTE_ERRORS: [RegExp, SyntaxProblem][] = [
  [/^ *\t[ \t]*[\w-]/gm, TAB_INDENT],
  [/^ *(?:[\w-]+:)?\u00a0/gm, { cause: 'has a non-breaking space', fix: 'type a plain one in its place' }],
  [/^```/gm, { cause: 'is a Markdown fence', fix: 'remove it' }],
];

function findPasteErrors(text: string): SyntaxFault[] {
  return PASTE_ERRORS.flatMap(([pattern, problem]) =>
    [...text.matchAll(pattern)].map(({ index }) => ({ offset: index, ...problem })),
  );
}

function isUnclosedQuote(lexeme: string): boolean {
  return /^["']/.test(lexeme) && (lexeme.length === 1 || !lexeme.endsWith(lexeme.charAt(0)));
}

/** Stops at a fault that makes the rest meaningless, before the parser has spent time or stack on it. */
function tokenise(text: string, maxLexemes: number): CST.Token[] | SyntaxFault {
  const parser = new Parser();
  const tokens: CST.Token[] = [];
  let isUnquotedScalar = false;
  let lexemes = 0;
  for (const lexeme of new Lexer().lex(text)) {
    const { offset } = parser;
    if (++lexemes > maxLexemes) return { offset, cause: `is past the limit of ${maxLexemes} tokens`, fix: null };
    // The parser would report this where the text ends, far from the quote.
    if (!isUnquotedScalar && isUnclosedQuote(lexeme)) return { offset, cause: 'opens a quote', fix: 'close it' };
    isUnquotedScalar = lexeme === CST.SCALAR;
    tokens.push(...parser.next(lexeme));
    if (tokens.at(-1)?.type === 'error') break;
    // Besides collections, the stack holds the document and the current scalar.
    if (parser.stack.length > MAX_NESTING + 2) {
      return { offset, cause: `nests deeper than the limit of ${MAX_NESTING} levels`, fix: 'check the brackets' };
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
export function parseSyntax(text: string, maxLexemes = Number.POSITIVE_INFINITY): Document.Parsed | SyntaxFault[] {
  const tokens = tokenise(text, maxLexemes);
  if (!Array.isArray(tokens)) return [tokens];
  const documents = compose(tokens, text.length);
  const faults = documents
    .flatMap((document) => document.errors)
    .map(({ code, pos }) => ({ offset: pos[0], ...(PROBLEMS[code] ?? NOT_YAML) }));
  if (faults.length > 0) {
    const pasteErrors = findPasteErrors(text);
    return pasteErrors.length > 0 ? pasteErrors : faults;
  }
  const [first = documents[0] as Document.Parsed, second] = documents.filter((document) => !isEmpty(document));
  return second ? [{ offset: second.range[0], cause: 'starts a second document', fix: 'remove the --- line' }] : first;
}
