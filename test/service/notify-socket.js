import { spawn } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratchFolder } from '../support/cli.js';
import { until } from '../support/wait.js';

/** A real datagram socket, as systemd's is. Node.js cannot open one, so socat does. */
export async function listenForNotices(t, socket = join(scratchFolder(t), 'notify')) {
  const address = socket.startsWith('@') ? `ABSTRACT-RECV:${socket.slice(1)}` : `UNIX-RECV:${socket}`;
  // With -v, each datagram is copied to stderr after a header line.
  const child = spawn('socat', ['-u', '-v', address, '/dev/null']);
  t.teardown(() => child.kill('SIGKILL'));
  let output = '';
  child.stderr.setEncoding('utf8').on('data', (text) => {
    output += text;
  });
  await until('socat to listen', () => readFileSync('/proc/net/unix', 'utf8').includes(` ${socket}\n`));
  const datagrams = () => output.split(/> \d{4}\/.* to=\d+\n/).slice(1);
  const fields = () => datagrams().flatMap((datagram) => datagram.split('\n'));
  const count = (field) => fields().filter((found) => found === field).length;
  return {
    socket,
    datagrams,
    fields,
    count,
    status: (pattern) => until(`a status like ${pattern}`, () => fields().find((field) => pattern.test(field))),
    async feeds(more) {
      const wanted = count('WATCHDOG=1') + more;
      await until('the watchdog to be fed', () => count('WATCHDOG=1') >= wanted);
    },
  };
}
