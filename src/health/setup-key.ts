import { createHash } from 'node:crypto';
import { release } from 'node:os';
import type { Settings } from '../config/settings.js';
import { parseSource } from '../config/source.js';
import type { VisionReady } from '../vision/protocol.js';
import type { WatchedCameras } from './watched-camera.js';

/**
 * For each streaming camera, a name for all but the power mode that decides its honest latency. A change to any of it
 * starts another baseline instead of looking like a fault.
 */
export function setupKeys(
  settings: Pick<Settings, 'device_id'>,
  { backend, device, model, wake }: VisionReady,
  cameras: WatchedCameras,
): Map<string, string> {
  const streaming = [...cameras].filter(([, { state }]) => state === 'streaming');
  // Cloned cards carry the store to other modules, and another kernel brings another driver. `device` has the threads.
  const detector = [settings.device_id, release(), backend, device, model.sha256, model.input_size, wake.mode];
  const paces = [...cameras.values()].map(({ settings }) => [settings.mode, settings.fps, settings.max_fps].join());
  const shared = JSON.stringify([detector, paces.sort(), streaming.length]);
  return new Map(
    streaming.map(([name, camera]) => {
      const { source, format, rotate_deg, mode, fps, max_fps } = camera.settings;
      const { decoder, zero_copy } = camera.health();
      const own = [
        name,
        parseSource(source).kind,
        camera.size,
        decoder,
        format,
        rotate_deg,
        mode,
        fps,
        max_fps,
        ...(zero_copy?.state === 'on' ? ['zero_copy'] : []),
      ];
      return [name, createHash('sha256').update(shared).update(JSON.stringify(own)).digest('hex')];
    }),
  );
}
