import { createHash } from 'node:crypto';
import { release } from 'node:os';
import type { Settings } from '../config/settings.js';
import { parseSource } from '../config/source.js';
import type { CameraRecords } from '../vision/client/camera-record.js';
import type { VisionReady } from '../vision/protocol.js';

/** What decides the detector's speed. `device` has the number of threads. */
export function detectorIdentity({ backend, device, runtime, model, wake }: VisionReady): (string | null)[] {
  return [backend, device, model.sha256, model.input_size, wake.mode, ...runtime];
}

/**
 * For each streaming camera, a name for all but the power mode that decides its honest latency. A change to any of it
 * starts another baseline instead of looking like a fault.
 */
export function baselineKeys(
  settings: Pick<Settings, 'device_id'>,
  vision: VisionReady,
  cameras: CameraRecords,
): Map<string, string> {
  const streaming = [...cameras].filter(([, { state }]) => state === 'streaming');
  // Cloned cards carry the store to other modules, and another kernel brings another driver.
  const detector = [settings.device_id, release(), ...detectorIdentity(vision)];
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
