import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { packagePath } from '../../dist/common/package.js';
import { encodeClip } from './clips.js';
import { freePort } from './ports.js';
import { until } from './wait.js';

/**
 * Starts a real RTSP server on loopback, which lasts until the test ends. Of `t` it needs only `teardown`.
 *
 * options.file: an H.264 or H.265 file in a container, served in a loop as it is. Without it a clip is encoded first,
 * from the options of `encodeClip` (codec, width, height, fps, seconds, video, pattern): by default the test scene.
 * options.user and options.password: others are then refused. `url` holds neither.
 * options.transport: `tcp` or `udp`, to offer only that. options.sound: adds a sound track. options.lossy: loses packets.
 */
export async function startRtspServer(t, options = {}) {
  const { user, password, transport, sound, lossy } = options;
  const file = options.file ?? (await encodeClip(t, options));
  const port = await freePort();
  const flags = Object.entries({ port, user, password, transport, sound, lossy })
    .filter(([, value]) => value)
    .map(([name, value]) => (value === true ? `--${name}` : `--${name}=${value}`));
  let child = null;

  const server = {
    url: `rtsp://127.0.0.1:${port}/stream`,
    port,
    file,

    async start() {
      child = spawn(packagePath('build/test/rtsp_server'), [...flags, file]);
      await once(child, 'spawn');
      let output = '';
      for (const stream of [child.stdout, child.stderr]) {
        stream.on('data', (text) => {
          output += text;
        });
      }
      await until('the RTSP server to listen', () => {
        if (child.exitCode !== null) throw new Error(`the RTSP server exited: ${output}`);
        return output.includes('listening');
      });
    },

    /** As at a power cut, but the kernel closes its connections. */
    async stop() {
      if (!child?.pid || child.exitCode !== null || child.signalCode !== null) return;
      child.kill('SIGKILL');
      await once(child, 'exit');
    },

    async restart() {
      await server.stop();
      await server.start();
    },

    /** Its connections stay open, and fall silent. */
    freeze: () => child.kill('SIGSTOP'),
    thaw: () => child.kill('SIGCONT'),
  };

  t.teardown(server.stop);
  await server.start();
  return server;
}
