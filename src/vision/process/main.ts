import { Socket } from 'node:net';
import { problemOf } from '../../common/errors.js';
import { leaveDeletedFolder } from '../../common/files.js';
import { LOG_LEVELS, type Log } from '../../common/log/log.js';
import type { Settings } from '../../config/settings.js';
import { loadAddon } from '../addon.js';
import { JPEG_PIPE_FD, writeJpeg } from '../jpeg-pipe.js';
import { CRASH_PIPE_FD, type FailedPart, type ToVision } from '../protocol.js';
import { VisionHost } from './host.js';
import { boundedSender } from './sender.js';

// The entry point of the vision process, which the daemon forks.

const send = boundedSender((message, onSent) => process.send?.(message, undefined, undefined, onSent));

/** An ordinary exit runs libraries' destructors, which can hang or crash while their threads still run. */
function exitNow(): void {
  process.kill(process.pid, 'SIGKILL');
}

function fail(error: unknown, part?: FailedPart, model?: string): void {
  send({ type: 'failed', problem: problemOf(error), part, model }, exitNow);
}

process.on('uncaughtException', (error) => fail(error));
process.on('disconnect', exitNow);
// Ctrl-C and systemd signal every process of the service. The daemon decides the order in which they stop.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => {});

leaveDeletedFolder();
const addon = loadAddon();
addon.dieWithParent();
// The daemon may have died while the modules were loading.
if (!process.connected) exitNow();
addon.reportCrashes(CRASH_PIPE_FD);
const log = Object.fromEntries(
  LOG_LEVELS.map((level) => [level, (message: string) => send({ type: 'log', level, message })]),
) as Log;
// The daemon's limit on snapshot requests bounds what waits in this pipe.
const jpegPipe = new Socket({ fd: JPEG_PIPE_FD, readable: false });
const host = new VisionHost({
  addon,
  log,
  priority: process.argv[2] as Settings['latency']['priority'],
  send,
  fail,
  sendSnapshot: (response, jpeg) => writeJpeg(jpegPipe, response, jpeg),
});

async function handle(message: ToVision): Promise<void> {
  switch (message.type) {
    case 'load':
      return host.load(message.request);
    case 'unload':
      return host.unload(message.name);
    case 'cameras':
      return host.setCameras(message.cameras, message.reopened);
    case 'trigger':
      return host.trigger(message.camera, message.id);
    case 'snapshot':
      return host.snapshots.request(message);
    case 'tracks':
      return host.snapshots.onTracks(message.id, message.body);
    case 'decision':
      return host.pictures.onDecision(message);
    case 'start_clip':
      return host.clips.start(message);
    case 'end_clip':
      return host.clips.end(message.file, message.untilMs);
    case 'rate_limits':
      return host.setRateLimits(message.limits);
    case 'stop':
      return host.stop().then(exitNow, exitNow);
    default:
      log.error(`the vision process ignores a message of unknown type ${(message satisfies never as ToVision).type}`);
  }
}

process.on('message', (message: ToVision) => handle(message).catch(fail));
