import { promisify } from 'node:util';
import { messageOf } from '../../common/errors.js';
import type { Addon, Still } from '../addon.js';
import { jpegElements } from '../images/annotate.js';
import type { FromVision, StillOrder } from '../protocol.js';

export interface StillsOptions {
  addon: Addon;
  /** Asks the frame loop to keep one of this camera's next frames. */
  request(camera: string): void;
  send(message: FromVision): void;
  sendJpeg(id: number, jpeg: Buffer): void;
}

const JPEG_QUALITY = 80;

/** The frames that are kept for the daemon's snapshots: at most one of each camera, until it is released. */
export class Stills {
  private readonly kept = new Map<string, { id: number; still: Still | null }>();

  constructor(private readonly options: StillsOptions) {}

  obey(order: StillOrder): void {
    if (order.step === 'encode') {
      void this.encode(order);
      return;
    }
    const last = this.kept.get(order.camera)?.still;
    if (last) this.options.addon.releaseStill(last);
    this.kept.delete(order.camera);
    if (order.step === 'release') return;
    this.kept.set(order.camera, { id: order.id, still: null });
    this.options.request(order.camera);
  }

  /** Gives the id of the order that it answers, unless nobody waits for it any more. */
  accept(camera: string, still: Still): number | undefined {
    const wanted = this.kept.get(camera);
    if (wanted?.still !== null) return void this.options.addon.releaseStill(still);
    wanted.still = still;
    return wanted.id;
  }

  private async encode({ camera, id, size, overlay }: StillOrder & { step: 'encode' }): Promise<void> {
    const { addon, send, sendJpeg } = this.options;
    try {
      const still = this.kept.get(camera)?.still;
      if (!still) throw new Error('its frame is gone');
      sendJpeg(id, await promisify(addon.encodeStill)(still, size, jpegElements(overlay, JPEG_QUALITY)));
    } catch (error) {
      send({ type: 'jpeg_failed', id, reason: messageOf(error) });
    }
  }
}
