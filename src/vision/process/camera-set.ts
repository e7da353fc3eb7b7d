import type { CameraSettings } from '../../config/settings.js';
import type { CameraCounters } from '../addon.js';
import type { Camera } from '../capture/camera.js';
import { RecordingPosition } from '../capture/recording-position.js';
import type { Detector } from '../detector/detector.js';
import type { VisionCamera } from '../protocol.js';

/** The cameras on one detector. Each comes and goes without a touch to the others. */
export class CameraSet {
  readonly open = new Map<string, Camera>();
  private wanted = new Map<string, VisionCamera>();
  private readonly intervalsMs = new Map<number, number>();
  /** They outlast a camera, so that its recording goes on after a pause or a reload. */
  private readonly positions = new Map<string, RecordingPosition>();
  private readonly closing = new Set<Promise<void>>();

  /** `create` gives a camera that has not been started. `onChanged` follows each round of opening. */
  constructor(
    private readonly detector: Pick<Detector, 'loop' | 'listeners'>,
    private readonly create: (name: string, settings: CameraSettings) => Camera,
    private readonly onChanged: () => void,
  ) {}

  /** Nothing more is heard of a camera that is left out, or from the present pipeline of one that is reopened. */
  async configure(wanted: Record<string, VisionCamera>, reopened: string[] = []): Promise<void> {
    this.wanted = new Map(Object.entries(wanted));
    for (const [name, camera] of this.open) {
      if (!this.wanted.has(name) || reopened.includes(name)) this.close(name, camera);
    }
    // A device has to be let go before it can be opened again, under whatever name.
    while (this.closing.size > 0) await Promise.all(this.closing);
    for (const [name, settings] of this.wanted) {
      if (this.open.has(name)) continue;
      const camera = this.create(name, settings);
      this.open.set(name, camera);
      if (!this.positions.has(name)) this.positions.set(name, new RecordingPosition(settings.position));
      camera.start(this.positions.get(name));
    }
    this.onChanged();
  }

  /** `heldBackMs` is what the thermal guard allows some of them. */
  pace(heldBackMs: Map<string, number>): void {
    for (const [name, { id }] of this.open) {
      const maxFps = this.wanted.get(name)?.max_fps ?? 'all';
      const intervalMs = Math.max(heldBackMs.get(name) ?? 0, maxFps === 'all' ? 0 : 1000 / maxFps);
      // Setting an interval upsets a camera's rhythm, even if it is the same.
      if (intervalMs !== this.intervalsMs.get(id)) this.detector.loop.setMinInterval(id, intervalMs);
      this.intervalsMs.set(id, intervalMs);
    }
  }

  counters(): Record<string, CameraCounters> {
    return Object.fromEntries([...this.open].map(([name, camera]) => [name, camera.counters()]));
  }

  private close(name: string, camera: Camera): void {
    this.open.delete(name);
    this.intervalsMs.delete(camera.id);
    this.detector.listeners.delete(camera.id);
    const closed = camera.stop().then(() => {
      this.detector.loop.removeCamera(camera.id);
      this.closing.delete(closed);
    });
    this.closing.add(closed);
  }
}
