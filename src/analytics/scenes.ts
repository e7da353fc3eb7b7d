import { EventEmitter } from 'node:events';
import { monotonicMs } from '../common/time.js';
import type { CameraState } from '../common/types/cameras.js';
import type { CountsBody, Detection, DetectionsBody, LineTotal, TrackedBody } from '../common/types/detections.js';
import type { SceneEvent } from '../common/types/events.js';
import type { CameraSettings } from '../config/settings.js';
import type { LineTotals } from './line-totals.js';
import { Scene } from './scene.js';

interface View {
  settings: CameraSettings;
  streaming: boolean;
  blind: boolean;
  /** Null until a streaming camera has given a result, and while it is blind. */
  scene: Scene | null;
}

type SceneEvents = {
  event: [event: SceneEvent, atMs: number];
  /** The camera's counts may have changed: by a frame, or else for a reason that should be known at once. */
  counts: [camera: string, urgent: boolean];
};

/** Turns every camera's boxes into tracks, events and counts. */
export class Scenes extends EventEmitter<SceneEvents> {
  private readonly views = new Map<string, View>();
  private lastTrackId = 0;

  constructor(private readonly totals: LineTotals) {
    super();
  }

  configure(cameras: Record<string, CameraSettings>): void {
    for (const [camera, view] of this.views) {
      if (Object.hasOwn(cameras, camera)) continue;
      this.views.delete(camera);
      view.scene?.end(monotonicMs());
      this.emit('counts', camera, true);
    }
    for (const [camera, settings] of Object.entries(cameras)) {
      const view = { streaming: false, blind: false, scene: null, ...this.views.get(camera), settings };
      this.views.set(camera, view);
      view.scene?.configure(settings, monotonicMs());
      this.emit('counts', camera, true);
    }
  }

  onTotalsLoaded(): void {
    this.totals.onLoaded(() => {
      for (const camera of this.views.keys()) this.emit('counts', camera, true);
    });
  }

  onState(camera: string, state: CameraState): void {
    const view = this.views.get(camera);
    if (!view) return;
    view.streaming = state === 'streaming';
    if (!view.streaming) this.close(camera, view);
  }

  /** A blind camera has unknown counts and gives no events. It stays blind through reloads and changes of state. */
  setBlind(camera: string, blind: boolean): void {
    const view = this.views.get(camera);
    if (!view || view.blind === blind) return;
    view.blind = blind;
    if (blind) this.close(camera, view);
  }

  onResult(body: DetectionsBody, weak: Detection[], arrivalMs: number): TrackedBody {
    const view = this.views.get(body.camera);
    if (!view) throw new Error(`there is no camera ${body.camera}`);
    // A blind camera's result, or one that was on its way when the stream stopped, says nothing of what is there now.
    if (!view.streaming || view.blind) {
      return { ...body, detections: this.open(body, view, arrivalMs).place(body.detections) };
    }
    if (!view.scene?.fits(body)) {
      view.scene?.end(arrivalMs);
      view.scene = this.open(body, view, arrivalMs);
    }
    const { scene, settings } = view;
    const detections =
      settings.mode === 'trigger' ? scene.place(body.detections) : scene.follow(body.detections, weak, arrivalMs);
    this.emit('counts', body.camera, false);
    return { ...body, detections };
  }

  counts(camera: string): CountsBody | undefined {
    const view = this.views.get(camera);
    if (!view) return undefined;
    const lines = Object.keys(view.settings.lines).map((line) => [line, this.totals.of(camera, line)]);
    const totals = this.totalsKnown || lines.length === 0 ? Object.fromEntries(lines) : null;
    return { camera, objects: null, zones: null, ...view.scene?.occupancy(), lines: totals };
  }

  get totalsKnown(): boolean {
    return this.totals.known;
  }

  /** The names of each camera's lines. */
  lines(): Map<string, string[]> {
    return new Map([...this.views].map(([camera, { settings }]) => [camera, Object.keys(settings.lines)]));
  }

  /** Gives the total that it had. */
  reset(camera: string, line: string): LineTotal {
    return this.totals.reset(camera, line, () => this.emit('counts', camera, true));
  }

  stop(): void {
    for (const camera of this.views.keys()) this.onState(camera, 'ended');
  }

  private close(camera: string, view: View): void {
    view.scene?.end(monotonicMs());
    view.scene = null;
    this.emit('counts', camera, true);
  }

  private open({ camera, width, height }: DetectionsBody, { settings }: View, atMs: number): Scene {
    const scene = new Scene({
      camera,
      size: { width, height },
      nextTrackId: () => ++this.lastTrackId,
      onEvent: (event, happenedMs) => {
        if (event.type === 'line_cross') this.totals.add(event, () => this.emit('counts', camera, false));
        this.emit('event', event, happenedMs);
      },
    });
    scene.configure(settings, atMs);
    return scene;
  }
}
