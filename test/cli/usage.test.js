import t from 'tap';
import { VERSION } from '../../dist/common/package.js';
import { runCli, scratchFile } from '../support/cli.js';

t.jobs = 2;

t.test('--help and --version', async (t) => {
  t.same(await runCli(t, ['--version']), { status: 0, stdout: `${VERSION}\n`, stderr: '' });
  t.match(await runCli(t, ['--help']), { status: 0, stdout: /^ {2}run .*^ {2}demo .*^ {2}detect /ms });
  t.match(await runCli(t, ['detect', '--help']), { status: 0, stdout: /--draw <folder>/ });
});

t.test('bad usage exits 2', async (t) => {
  for (const [args, stderr] of [
    [['detcet'], /Did you mean detect/],
    [['detect'], /missing required argument/],
    [['demo', '--seconds', '12abc'], /Give a number from/],
    [['detect', 'a.jpg', '--min-score', '7'], /min.score/],
  ]) {
    t.match(await runCli(t, args), { status: 2, stdout: /^$/, stderr }, args.join(' '));
  }
});

t.test('a good config is checked, and printed without its secrets', async (t) => {
  const file = scratchFile(
    t,
    'config.yaml',
    "cameras:\n  gate:\n    source: 'rtsp://admin:p@ss#w%rd@127.0.0.1/stream'\nmqtt:\n  username: rig\n  password: 0pen#sesame\n",
  );
  t.match(await runCli(t, ['config', 'check', '--config', file]), { status: 0, stdout: /valid.*gate/ });
  const { status, stdout } = await runCli(t, ['config', 'print', '--config', file]);
  t.equal(status, 0);
  t.match(JSON.parse(stdout).cameras.gate, { source: /^rtsp:\/\/\*+@127\.0\.0\.1\/stream$/, transport: 'tcp' });
  t.notMatch(stdout, /w%rd|sesame/);
});

t.test('a bad config exits 78, with every fault', async (t) => {
  const file = scratchFile(
    t,
    'config.yaml',
    'cameras:\n  gate:\n    source: test://\n    max_fps: 12abc\n    rotate_dg: 90\n',
  );
  for (const command of [['config', 'check'], ['run']]) {
    const { status, stderr } = await runCli(t, [...command, '--config', file]);
    t.equal(status, 78);
    t.match(stderr, /config.yaml:4: cameras.gate.max_fps.*config.yaml:5: .*did you mean.*rotate_deg/s);
  }
});
