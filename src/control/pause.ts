import type { Bus } from '../common/bus.js';
import { allPaused } from '../common/types/cameras.js';
import type { PauseReply } from '../common/types/commands.js';
import type { Store } from '../store/store.js';
import type { Cameras } from '../vision/client/cameras.js';
import { chooseOneOrAll } from './request-fields.js';

/** Stored while every camera is paused, so that one which is added or renamed starts paused. No camera has this name. */
const EVERY_CAMERA = '+';

/** The commands that pause and resume cameras. A pause is stored by the camera's name, and lasts until it is resumed. */
export class PauseCommands {
  constructor(
    private readonly cameras: Cameras,
    private readonly store: Store,
    private readonly bus: Bus,
  ) {
    store.on('loaded', () => this.restore() && bus.emit('healthChanged'));
  }

  start(): void {
    this.restore();
  }

  reconfigure(): void {
    this.restore();
  }

  /** Applies the stored pauses. Returns whether that changed a camera's state. */
  private restore(): boolean {
    const { cameras, store } = this;
    const stored = [...cameras.records.keys()].filter(
      (name) => store.pauses.get(name) ?? store.pauses.get(EVERY_CAMERA),
    );
    const changed = stored.filter((name) => cameras.setPaused(name, true));
    this.save();
    return changed.length > 0;
  }

  async set(request: Record<string, unknown>, paused: boolean): Promise<PauseReply> {
    const { cameras, store } = this;
    const chosen = chooseOneOrAll('camera', request.camera, [...cameras.records.keys()]);
    const changed = chosen.filter((name) => cameras.setPaused(name, paused));
    if (!paused) {
      const resumed = request.camera === undefined ? [...chosen, ...store.pauses.keys()] : chosen;
      for (const key of [...resumed, EVERY_CAMERA]) store.pauses.delete(key);
    }
    this.save();
    if (changed.length > 0) this.bus.emit('healthChanged');
    return { changed, paused: this.pausedCameras(), stored: await store.flush() };
  }

  private pausedCameras(): string[] {
    return [...this.cameras.records].flatMap(([name, { state }]) => (state === 'paused' ? name : []));
  }

  private save(): void {
    for (const name of this.pausedCameras()) this.store.pauses.set(name, true);
    if (allPaused(this.cameras.records)) this.store.pauses.set(EVERY_CAMERA, true);
  }
}
