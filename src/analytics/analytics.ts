import type { Bus } from '../common/bus.js';
import type { Reconfiguration } from '../config/changes.js';
import type { Settings } from '../config/settings.js';
import type { Store } from '../store/store.js';
import { LineTotals } from './line-totals.js';
import { Scenes } from './scenes.js';

/** Takes detections from the bus, and puts tracked results, events and counts on it. */
export class Analytics {
  readonly scenes: Scenes;

  constructor(private readonly options: { settings: Settings; bus: Bus; store: Store }) {
    const { bus, store } = options;
    const scenes = new Scenes(new LineTotals(store.lineTotals, (done) => void store.flush().then(done)));
    this.scenes = scenes;
    store.on('loaded', () => scenes.onTotalsLoaded());
    bus.on('detections', (result) =>
      bus.emit('result', { ...result, body: scenes.onResult(result.body, result.weak, result.arrivalMs) }),
    );
    // A removed camera has already gone in `reconfigure`.
    bus.on('cameraState', (camera, state) => state !== 'removed' && scenes.onState(camera, state));
    bus.on('cameraBlind', (camera, blind) => scenes.setBlind(camera, blind));
    scenes.on('event', (event, atMs) => bus.publishEvent(event, atMs));
    scenes.on('counts', (camera, urgent) => bus.emit('counts', camera, urgent));
  }

  start(): void {
    this.scenes.configure(this.options.settings.cameras);
  }

  reconfigure({ settings }: Reconfiguration): void {
    this.scenes.configure(settings.cameras);
  }

  stop(): void {
    this.scenes.stop();
  }
}
