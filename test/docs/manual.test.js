import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Command } from 'commander';
import t from 'tap';
import { packagePath } from '../../dist/common/package.js';
import { FAMILY_NAMES } from '../../dist/models/families.js';

const read = (path) => readFileSync(packagePath(path), 'utf8');
const exists = (path) => existsSync(packagePath(path));
const captures = (text, pattern) => [...text.matchAll(pattern)].map((match) => match[1]);
const withoutCodeBlocks = (page) => read(page).replace(/^```.*?^```/gms, '');

const DOCS = readdirSync(packagePath('docs'))
  .filter((name) => name.endsWith('.md'))
  .map((name) => `docs/${name}`);
const PAGES = ['README.md', 'CONTRIBUTING.md', 'CHANGELOG.md', ...DOCS];

/** The anchors that GitHub makes from a page's headings. */
function anchorsOf(page) {
  return captures(withoutCodeBlocks(page), /^#+ (.*)/gm).map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );
}

/** The names that are not in the text as code or as a JSON key. */
function missingFrom(text, names) {
  return [...new Set(names)].filter((name) => !new RegExp(`[\`"]${name}[\`" ]`).test(text));
}

/** The name of every property in a JSON Schema, at any depth. */
function propertiesOf(schema) {
  if (schema === null || typeof schema !== 'object') return [];
  return [...Object.keys(schema.properties ?? {}), ...Object.values(schema).flatMap(propertiesOf)];
}

const definitionsOf = (name) => JSON.parse(read(`dist/schemas/${name}`)).definitions;

t.test('every relative link leads to a file and a heading', async (t) => {
  const links = PAGES.flatMap((page) =>
    captures(withoutCodeBlocks(page), /\]\((?!https?:)([^)]+)\)/g).map((link) => ({ page, link })),
  );
  t.ok(links.length > 100);
  const broken = links.filter(({ page, link }) => {
    const [file, anchor] = link.split('#');
    const target = file ? join(dirname(page), file) : page;
    return !exists(target) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
  });
  t.strictSame(broken, []);
});

t.test('the README links to every page', async (t) => {
  const readme = read('README.md');
  t.strictSame(
    DOCS.filter((page) => !readme.includes(`(${page})`)),
    [],
  );
});

t.test('the files that the manual names exist, and so do the pages that the code names', async (t) => {
  const inManual = PAGES.flatMap((page) =>
    captures(read(page), /[` ]((?:src|native|test|bench|scripts|assets)\/[\w./-]*[\w/])/g),
  );
  const inCode = ['src', 'native', 'scripts', 'bench', 'config', 'systemd']
    .flatMap((folder) => readdirSync(packagePath(folder), { recursive: true }).map((name) => join(folder, name)))
    .filter((path) => /\.(ts|js|h|cpp|sh|yaml|service)$/.test(path))
    .flatMap((path) => captures(read(path), /\b(docs\/[\w-]+\.md)/g));
  t.ok(inManual.length > 20 && inCode.length > 10);
  t.strictSame(
    [...inManual, ...inCode].filter((path) => !exists(path)),
    [],
  );
});

t.test('the reference has every payload field, finding and model family', async (t) => {
  const schemas = readdirSync(packagePath('dist/schemas')).filter((name) => name !== 'config.json');
  const payloadPages = ['mqtt', 'findings', 'engines', 'performance'].map((name) => read(`docs/${name}.md`)).join('\n');
  const fields = schemas.map(definitionsOf).flatMap(propertiesOf);
  t.ok(fields.includes('dropped_states'));
  t.strictSame(missingFrom(payloadPages, fields), []);
  const causes = captures(read('docs/findings.md'), /^\| `(\w+)` \|/gm);
  t.strictSame(causes.sort(), definitionsOf('health.json').Cause.examples.sort());
  t.strictSame(missingFrom(read('docs/models.md'), FAMILY_NAMES), []);
});

t.test('the reference has every command and flag, and no other flag', async (t) => {
  // The entry point builds the program and runs it, so take the program in place of running it.
  let program;
  t.capture(Command.prototype, 'parseAsync', function () {
    program = this;
  });
  await import('../../dist/cli/main.js');
  const leavesOf = (command) => (command.commands.length > 0 ? command.commands.flatMap(leavesOf) : command);
  const nameOf = (command) =>
    command.parent === program ? command.name() : `${nameOf(command.parent)} ${command.name()}`;
  const commands = leavesOf(program).map(nameOf);
  const options = [program, ...leavesOf(program)].flatMap((command) => command.createHelp().visibleOptions(command));
  const flags = new Set(options.map((option) => option.long));
  const page = read('docs/commands.md');
  t.ok(commands.includes('engine build'));
  t.strictSame(missingFrom(page, commands), []);
  t.strictSame([...new Set(captures(page, /[` ](--[a-z][\w-]*)/g))].sort(), [...flags].sort());
});
