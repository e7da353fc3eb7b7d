// Batches in the real daemon, beside a model whose batch is fixed at 1 and the bare network: the rate at saturation, and
// the latency of 16 cameras that deliver at once, and of one.
import { createSocket } from 'node:dgram';
import { resolve } from 'node:path';
import { program } from 'commander';
import sharp from 'sharp';
import { round } from '../dist/common/statistics.js';
import { MAX_BATCH } from '../dist/vision/detector/plan.js';
import { freePort } from '../test/support/ports.js';
import { DEVICES, latencyOf, startBareNetwork, startBroker, startPausedDaemon, writeFrames } from './gpu-rig.js';
import { runScript } from './script.js';

const CAMERAS = 16;
/** Together the cameras offer more frames than the device can take. */
const FLOOD_FPS = new Map([
  [DEVICES.card, 600],
  [DEVICES.orin, 100],
]);
/** An image of this size fits in one datagram. */
const SMALL = { width: 192, height: 108 };

const flags = program
  .argument('<photos...>')
  .requiredOption('--batched <file>', 'YOLOX-nano as TorchScript, with an open batch')
  .requiredOption('--unbatched <file>', 'the same with a fixed batch of 1')
  .option('--seconds <seconds>', 'time for each row; 16 cameras at once get four times that', Number, 5)
  .parse()
  .opts();
const modelOf = (kind) => ({ path: resolve(flags[kind]), input_size: '416x416' });
const named = (prefix, cameras) => Object.fromEntries(cameras.map((camera, index) => [prefix + index, camera]));

/** Each repeats one decoded frame, because no machine could decode so many. */
function floodingCameras(frames, fps) {
  const repeat = (file) => `filesrc location=${file} ! jpegdec ! imagefreeze ! video/x-raw,framerate=${fps}/1`;
  const cameras = Array.from({ length: CAMERAS }, (_, index) => `gst://${repeat(frames[index % frames.length])}`);
  return named(
    'flood',
    cameras.map((source) => ({ source })),
  );
}

/** Thirty times a second, all are sent a small photo, which each enlarges to 1080p. */
async function simultaneousCameras(t, photos) {
  const images = await Promise.all(
    photos.map((photo) => sharp(photo).resize(SMALL).toColourspace('srgb').raw().toBuffer()),
  );
  const ports = [];
  while (ports.length < CAMERAS) ports.push(await freePort());
  const socket = createSocket({ type: 'udp4', lookup: (address, _, done) => done(null, address) });
  let tick = 0;
  const timer = setInterval(() => {
    tick++;
    for (const [index, port] of ports.entries()) socket.send(images[(tick + index) % images.length], port, '127.0.0.1');
  }, 33);
  t.teardown(() => {
    clearInterval(timer);
    socket.close();
  });
  const small = `video/x-raw,format=RGB,width=${SMALL.width},height=${SMALL.height},framerate=30/1`;
  const enlarge = 'videoconvert ! video/x-raw,format=NV12 ! videoscale method=0 ! video/x-raw,width=1920,height=1080';
  return named(
    'together',
    ports.map((port) => ({ source: `gst://udpsrc address=127.0.0.1 port=${port} caps=${small} ! ${enlarge}` })),
  );
}

await runScript(async (t) => {
  const broker = await startBroker(t);
  const frames = await writeFrames(t, program.args);
  const start = async (device, kind) => {
    const flooding = floodingCameras(frames, FLOOD_FPS.get(device));
    const together = device === DEVICES.card ? await simultaneousCameras(t, program.args) : {};
    const config = { model: modelOf(kind), cameras: { ...together, ...flooding }, latency: { wake: 'tiny' } };
    const daemon = await startPausedDaemon(t, broker, device, config);
    return { ...daemon, flooding: Object.keys(flooding), together: Object.keys(together) };
  };
  const startAllOn = (device) =>
    Promise.all([
      device,
      startBareNetwork(t, device, modelOf('batched'), MAX_BATCH),
      start(device, 'unbatched'),
      start(device, 'batched'),
    ]);

  const rates = {};
  const latencies = {};
  for (const [device, timeBare, unbatched, batched] of await Promise.all(Object.values(DEVICES).map(startAllOn))) {
    const bareRates = {};
    for (let batch = 1; batch <= MAX_BATCH; batch *= 2) bareRates[batch] = (1000 * batch) / (await timeBare(batch));
    const measured = [];
    for (const [kind, daemon] of Object.entries({ unbatched, batched })) {
      // These come first, because a flood costs the daemon its priority for up to a minute.
      for (const count of daemon.together.length > 0 ? [CAMERAS, 1] : []) {
        // A p99 needs some hundreds of deliveries, since one delay hits all the cameras.
        const recorded = await daemon.record(flags.seconds * (count > 1 ? 4 : 1), daemon.together.slice(0, count));
        latencies[`${device.title}, ${kind}, ${count} at once`] = latencyOf(recorded);
      }
      const flooded = await daemon.record(flags.seconds, daemon.flooding);
      measured.push(flooded.rate);
      const { vision, mqtt } = flooded.health;
      const lost = vision.dropped_results + mqtt.dropped_detections;
      console.log(`${device.title}, ${kind}: ${Math.round(flooded.rate)} frames a second, ${lost} results dropped`);
      latencies[`${device.title}, ${kind}, saturated`] = latencyOf(flooded);
    }
    rates[device.title] = {
      ...Object.fromEntries(Object.entries(bareRates).map(([batch, rate]) => [`bare at ${batch}`, round(rate, 0)])),
      unbatched: round(measured[0], 0),
      batched: round(measured[1], 0),
      gain: round(measured[1] / measured[0], 2),
      'of bare': round(measured[1] / bareRates[MAX_BATCH], 3),
    };
  }
  console.table(rates);
  console.table(latencies);
});
