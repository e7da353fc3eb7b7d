import { spawnSync } from 'node:child_process';
import { Writable } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';
import t from 'tap';
import { createLog, MAX_LINE_LENGTH } from '../../dist/common/log/logger.js';
import { Redactor } from '../../dist/common/log/redactor.js';
import { MAX_DISTINCT_LINES } from '../../dist/common/log/repeat-collapser.js';

const JOURNAL = { JOURNAL_STREAM: '8:1234' };

function capturedLog({ level = 'info', env = JOURNAL, isTTY = false } = {}) {
  const lines = [];
  const stream = new Writable({
    write(chunk, _encoding, done) {
      lines.push(...String(chunk).split('\n').slice(0, -1));
      done();
    },
  });
  const redactor = new Redactor();
  return { log: createLog({ level, redactor, env, stream: Object.assign(stream, { isTTY }) }), lines, redactor };
}

t.test('a line starts with the time and the level', async (t) => {
  for (const options of [{ env: {} }, { env: JOURNAL, isTTY: true }]) {
    const { log, lines } = capturedLog(options);
    log.warn('100%s sure');
    log.debug('too fine');
    t.match(lines.join('\n'), /^\d{4}-\d\d-\d\dT[\d:.]+Z warn {2}100%s sure$/);
  }
});

t.test('for the journal it starts with the priority', async (t) => {
  const { log, lines } = capturedLog({ level: 'debug' });
  for (const level of ['error', 'warn', 'info', 'debug']) log[level](level);
  t.strictSame(lines, ['<3>error', '<4>warn', '<6>info', '<7>debug']);
});

t.test('the level can change while the program runs', async (t) => {
  const { log, lines } = capturedLog({ level: 'warn' });
  log.info('hidden at first');
  log.setLevel('info');
  log.info('hidden at first');
  log.debug('still hidden');
  t.strictSame(lines, ['<6>hidden at first']);
});

t.test('control characters cannot forge a line or drive the terminal', async (t) => {
  const { log, lines } = capturedLog();
  log.info('é\n<3>forged\r\u001b[2J\u2028\u202e!\n');
  t.strictSame(lines, ['<6>é\\n<3>forged\\r\\u001b[2J\\u2028\\u202e!']);
});

t.test('secrets are scrubbed before a line is escaped or cut', async (t) => {
  const { log, lines, redactor } = capturedLog();
  redactor.add(['hun\tter2']);
  const padding = 'x'.repeat(MAX_LINE_LENGTH - 4);
  log.info(`${padding}hun\tter2 and more`);
  t.strictSame(lines, [`<6>${padding}*** ...`]);
});

t.test('repeats become a count each minute, until they stop', async (t) => {
  const { log, lines } = capturedLog();
  const timers = [];
  const { restore } = t.capture(globalThis, 'setTimeout', (callback) => ({ unref: () => timers.push(callback) }));
  const passMinute = () => timers.shift()();
  for (let i = 0; i < 1000; i++) {
    log.warn('a is lost');
    log.warn('b is lost');
  }
  passMinute();
  log.warn('a is lost');
  passMinute();
  passMinute();
  const timersWhenQuiet = timers.length;
  log.warn('a is lost');
  restore();
  t.equal(timersWhenQuiet, 0);
  t.strictSame(lines, [
    '<4>a is lost',
    '<4>b is lost',
    '<4>a is lost (repeated 999 times)',
    '<4>b is lost (repeated 999 times)',
    '<4>a is lost (repeated once)',
    '<4>a is lost',
  ]);
});

t.test('a flood of different lines is counted, and hides no error', async (t) => {
  const { log, lines } = capturedLog();
  for (let i = 0; i < MAX_DISTINCT_LINES + 7; i++) log.warn(`bad packet ${i}`);
  log.error('gave up');
  log.flush();
  log.warn('room again');
  t.strictSame(lines.slice(MAX_DISTINCT_LINES), [
    '<3>gave up',
    '<4>too many different log lines in a minute; left out 7',
    '<4>room again',
  ]);
});

t.test('a stream that fails does not stop the program', async (t) => {
  const stream = new Writable({ write: (_chunk, _encoding, done) => done(new Error('no space left')) });
  const log = createLog({ level: 'info', redactor: new Redactor(), stream });
  log.info('first');
  await nextTurn();
  t.match(stream.errored, { message: 'no space left' });
  t.doesNotThrow(() => log.info('second'));
});

t.test('by default lines reach stderr, even just before an exit', async (t) => {
  const script = `
    import { createLog } from '${new URL('../../dist/common/log/logger.js', import.meta.url)}';
    import { Redactor } from '${new URL('../../dist/common/log/redactor.js', import.meta.url)}';
    createLog({ level: 'info', redactor: new Redactor() }).error('last words');
    process.exit(3);`;
  const child = spawnSync(process.execPath, ['--input-type=module', '-e', script], { env: JOURNAL, encoding: 'utf8' });
  t.hasStrict(child, { status: 3, stdout: '', stderr: '<3>last words\n' });
});
