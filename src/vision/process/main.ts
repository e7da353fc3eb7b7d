import { Socket } from 'node:net';
import { problemOf } from '../../common/errors.js';
import { LOG_LEVELS, type Log } from '../../common/log/log.js';
import { loadAddon } from '../addon.js';
import { JPEG_PIPE_FD, writeJpeg } from '../jpeg-pipe.js';
import { CRASH_PIPE_FD, type FailedPart, type FromVision, type ToVision } from '../protocol.js';
import { VisionHost } from './host.js';

// The entry point of the vision process, which the daemon forks.

/** While the daemon does not read, further results are dropped and counted. State is rare, and always sent. */
const MOST_UNSENT = 256;
let unsent = 0;
let resultsDropped = 0;

function send(message: FromVision, onSent?: () => void): void {
  if (unsent >= MOST_UNSENT && ['result', 'heartbeat', 'log'].includes(message.type)) {
    if (message.type === 'result') resultsDropped++;
    return;
  }
  if (message.type === 'heartbeat') message.loop.resultsDropped += resultsDropped;
  unsent++;
  process.send?.(message, undefined, undefined, () => {
    unsent--;
    onSent?.();
  });
}

/** An ordinary exit runs libraries' destructors, which can hang or crash while their threads still run. */
function end(): void {
  process.kill(process.pid, 'SIGKILL');
}

function fail(error: unknown, part?: FailedPart): void {
  send({ type: 'failed', problem: problemOf(error), part }, end);
}

function failWith(error: unknown): void {
  fail(error);
}

process.on('uncaughtException', failWith);
process.on('disconnect', end);
// Ctrl-C and systemd signal every process of the service. The daemon decides the order in which they stop.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => {});

const addon = loadAddon();
addon.dieWithParent();
addon.reportCrashes(CRASH_PIPE_FD);
const log = Object.fromEntries(
  LOG_LEVELS.map((level) => [level, (message: string) => send({ type: 'log', level, message })]),
);
// The daemon orders a picture only when it has had the last of that camera, which bounds what waits here.
const jpegPipe = new Socket({ fd: JPEG_PIPE_FD, readable: false });
const sendJpeg = (id: number, jpeg: Buffer): void => writeJpeg(jpegPipe, id, jpeg);
const host = new VisionHost({ addon, log: log as Log, send, sendJpeg, fail });

process.on('message', (message: ToVision) => {
  if (message.type === 'start') host.start(message.setup).catch(failWith);
  else if (message.type === 'take_over') host.takeOver();
  else if (message.type === 'cameras') host.setCameras(message.cameras, message.reopened).catch(failWith);
  else if (message.type === 'filter') host.setFilter(message.settings).catch(failWith);
  else if (message.type === 'trigger') host.trigger(message.camera, message.id);
  else if (message.type === 'still') host.stills.obey(message);
  else if (message.type === 'restrain') host.restrain(message.restraint);
  else if (message.type === 'adopt') host.adopt(message.engine).catch(failWith);
  else host.stop().then(end, end);
});
