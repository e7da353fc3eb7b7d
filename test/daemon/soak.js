// A short soak of the real daemon.
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { connectAsync } from 'mqtt';
import { encodeClip } from '../support/clips.js';
import { startMosquitto } from '../support/mosquitto.js';
import { until } from '../support/wait.js';
import { startReloadable } from './reload-rig.js';

export function residentMb(pid, field = 'VmRSS') {
  const [, kb] = new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'));
  return kb / 1024;
}

/** Gives the health after the warm-up, and after `frames` more of each camera under each kind of audience. */
export async function soak(t, { frames, fps, onSample = () => {} }) {
  const broker = await startMosquitto(t);
  const cameras = {
    scene: { source: 'test://', width: 640, height: 480, fps },
    video: { source: await encodeClip(t, { width: 640, height: 480, fps, seconds: 2 }), loop: true },
  };
  const rig = await startReloadable(t, broker, { cameras });
  await rig.subscriber.stop();

  const samples = {};
  const sample = async (name) => {
    const wanted = frames * (Object.keys(samples).length + 1);
    const isDue = async () => {
      const health = await sleep(250).then(rig.health);
      return Object.values(health.cameras).every((camera) => camera.frames >= wanted) && health;
    };
    samples[name] = await until(name, isDue, 60_000 + (10_000 * frames) / fps);
    onSample(name, samples[name]);
  };
  await sample('warmed up');
  await sample('no subscriber');
  const viewer = await connectAsync(broker.url, { keepalive: 0, reconnectPeriod: 0 });
  t.teardown(() => viewer.stream.destroy());
  await viewer.subscribeAsync('#', { qos: 1 });
  viewer.stream.unpipe().pause();
  await sample('a stalled subscriber');
  broker.signal('SIGSTOP');
  await sample('a stalled broker');
  return { samples, rig };
}
