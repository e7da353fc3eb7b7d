import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import fc from 'fast-check';
import t from 'tap';
import { formatMotRow, parseMot, readMotFile } from '../../../dist/analytics/tracking/mot-file.js';
import { replay } from '../../../dist/analytics/tracking/replay.js';
import { UserError } from '../../../dist/common/errors.js';
import { packagePath } from '../../../dist/common/package.js';
import { runCli, scratchFolder } from '../../support/cli.js';
import { MOVING } from './scenes.js';
import { MIN_SCORE, simulateFrames } from './simulated-detector.js';

const ROWS = simulateFrames(MOVING['people who walk both ways'], { fps: 10 }).flatMap(({ detections }, index) =>
  detections.map(({ box, score }) => formatMotRow({ frame: index + 1, id: -1, box, score })),
);
const CLEAN = `${ROWS.join('\n')}\n`;
const folder = scratchFolder(t);

function save(name, content) {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

const trackRows = (rows) => [...replay(rows, 10, MIN_SCORE)].flat();
const tracksOf = (text) => trackRows(parseMot(text, 'det.txt')).map(formatMotRow);
const stillIn = (frames) => frames.map((frame) => `${frame},-1,10,20,30,40,0.9`).join('\n');

t.jobs = 2;

t.test('npm run track takes a path from where it is run, and prints only rows', async (t) => {
  save('my det.txt', CLEAN);
  const args = ['--prefix', packagePath(''), 'run', '-s', 'track', '--', 'my det.txt', '--fps', '10'];
  const { stdout, stderr } = await promisify(execFile)('npm', args, { cwd: folder });
  t.equal(stderr, '');
  t.equal(stdout, `${tracksOf(CLEAN).join('\n')}\n`);
  t.match(stdout, /^(\d+,[123](,-?[\d.]+){5},-1,-1,-1\n){150,}$/);
});

t.test('files as people save them give the same tracks', async (t) => {
  const eachRow = (change) => ROWS.map(change).join('\n');
  const variants = {
    'a BOM and CRLF': `\ufeff${ROWS.join('\r\n')}\r\n`,
    'CR and no last newline': ROWS.join('\r'),
    'blank lines and a comment': `# detections\n\n${ROWS.join('\n \t\n')}\n,,,,\n\n`,
    'spaces round the commas': eachRow((row) => ` ${row.replaceAll(',', ' ,\u00a0')} `),
    'spaces for commas': CLEAN.replaceAll(',', '  '),
    tabs: CLEAN.replaceAll(',', '\t'),
    semicolons: CLEAN.replaceAll(',', ';'),
    quotes: eachRow((row) => `"${row.replaceAll(',', '","')}"`),
    'a heading': `frame,id,bb_left,bb_top,bb_width,bb_height,conf,x,y,z\n${CLEAN}`,
    'seven columns and a last comma': CLEAN.replaceAll('-1,-1,-1\n', '\n'),
    "NumPy's numbers": eachRow((row) => row.split(',').map((value) => Number(value).toExponential(18))),
    'rows in reverse': ROWS.toReversed().join('\n'),
  };
  for (const [name, text] of Object.entries(variants)) {
    t.equal(
      trackRows(await readMotFile(save('saved.txt', text)))
        .map(formatMotRow)
        .join(),
      tracksOf(CLEAN).join(),
      name,
    );
  }
});

t.test('frames with no rows are frames in which nothing was seen', async (t) => {
  const framesAndIds = (frames) => trackRows(parseMot(stillIn(frames), '')).map(({ frame, id }) => `${frame}:${id}`);
  t.strictSame(framesAndIds([1, 2, 8, 40, 41, 9e9, 9e9 + 1]), ['1:1', '2:1', '8:1', '41:2', '9000000001:3']);
  t.strictSame(framesAndIds([5, 6]), ['6:1']);
});

t.test('what comes later changes no earlier row', async (t) => {
  const isEarly = ({ frame }) => frame <= 30;
  const rows = parseMot(CLEAN, '');
  t.strictSame(trackRows(rows.filter(isEarly)), trackRows(rows).filter(isEarly));
});

t.test('a bad row is named, with the fix', async (t) => {
  for (const [row, message] of [
    ['2,-1,10,20', /it has 4 of 7 values; write each row as frame,id,left,top,width,height,score/],
    ['2,-1,10,,30,40,0.9', /the top is ""/],
    ['2,-1,10,20,30px,40,0.9', /the width is "30px"/],
    ['2,-1,10,20,30,40,nan', /the score is "nan"/],
    ['2,-1,0x10,20,30,40,1', /the left is "0x10"/],
    ['2,-1,1e999,20,30,40,1', /the left is "1e999"/],
    ['2;-1;10,5;20;30;40;1', /the left is "10,5"; .* such as 12\.5/],
    ['2.5,-1,10,20,30,40,1', /the frame is 2\.5; count frames/],
    ['2,-1,10,20,-30,40,1', /the box is -30 by 40; give a width/],
    ['\u001b[2J,-1,10,20,30,40,1', /the frame is "\\u001b\[2J"/],
    ['1,'.repeat(60_000), /over 100000 characters/],
  ]) {
    const named = new RegExp(`^det\\.txt, line 3: .*${message.source}`);
    t.throws(() => parseMot(`${ROWS[0]}\r\n\r\n${row}`, 'det.txt'), { message: named });
  }
  t.throws(() => parseMot('frame,id,x1,y1,x2,y2,score', 'det.txt'), /line 1: .*left,top,width,height/);
});

t.test('any text gives finite rows or an error for the user', async (t) => {
  const piece = fc.constantFrom('1', '20', '-', '.', 'e', ',', ',', ';', ' ', '"', '\n', '1,-1,2,3,4,5', 'x', '#');
  const property = fc.property(fc.string({ unit: piece }), (text) => {
    try {
      return parseMot(text, '').every(({ frame, box, score }) => [frame, ...box, score].every(Number.isFinite));
    } catch (error) {
      return error instanceof UserError && /line \d+: .+; (write|count|give)/.test(error.message);
    }
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 7, numRuns: 1000 }));
});

t.test('a file that cannot be read says why', async (t) => {
  await t.rejects(readMotFile(join(folder, 'none.txt')), /none\.txt cannot be read \(ENOENT.*; give a MOTChallenge/);
  await t.rejects(readMotFile(folder), /EISDIR/);
  await t.rejects(readMotFile(save('wide.txt', Buffer.from(CLEAN, 'utf16le'))), /not UTF-8/);
});

t.test('the command prints no rows for bad input, and says when there is nothing to track', async (t) => {
  for (const [content, flags, status, stderr] of [
    [CLEAN, [], 2, /required option '--fps/],
    [CLEAN, ['--fps', '0'], 2, /Give a number from 0\.001 to 1000/],
    [`${CLEAN}oops`, ['--fps', '10'], 1, new RegExp(`^steadyframe: .*, line ${ROWS.length + 1}: .*\n$`)],
    [stillIn(Array(4001).fill(1)), ['--fps', '10'], 1, /frame 1 has 4001 boxes; keep the best 4000/],
    ['1,-1,10,20,30,40,-1', ['--fps', '10'], 0, /no score above 0\.25.*; put scores/],
  ]) {
    t.match(await runCli(t, ['track', save('case.txt', content), ...flags]), { status, stdout: /^$/, stderr });
  }
});
