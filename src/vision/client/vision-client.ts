import { EventEmitter } from 'node:events';
import type { Bus } from '../../common/bus.js';
import type { Redactor } from '../../common/log/redactor.js';
import type { Reconfiguration } from '../../config/changes.js';
import type { Settings } from '../../config/settings.js';
import type { ToVision, VisionEvents, VisionReady } from '../protocol.js';
import { Cameras } from './cameras.js';
import { Snapshots } from './snapshots.js';
import { Supervisor, type SupervisorOptions } from './supervisor.js';

interface VisionClientOptions extends Pick<SupervisorOptions, 'unattended' | 'log' | 'onFatal'> {
  settings: Settings;
  bus: Bus;
  redactor: Redactor;
}

/** The daemon's side of the vision process. `ModelManager` starts the supervisor, as it knows what to run. */
export class VisionClient {
  readonly events: VisionEvents = new EventEmitter();
  readonly supervisor: Supervisor;
  readonly cameras: Cameras;
  readonly snapshots: Snapshots;
  /** The `ready` message of the last process that loaded a model. */
  ready: VisionReady | null = null;

  constructor(private readonly options: VisionClientOptions) {
    const { bus, log, redactor } = options;
    const { events } = this;
    const send = (message: ToVision): void => this.supervisor.send(message);
    this.supervisor = new Supervisor({
      ...options,
      events,
      redact: (text) => redactor.redact(text),
      onChecked: (supervision) => bus.emit('supervised', supervision),
    });
    this.cameras = new Cameras({ bus, events, log, redactor, send });
    this.snapshots = new Snapshots({ cameras: this.cameras.records, send });
    events.on('ready', (ready) => {
      this.ready = ready;
    });
    events.on('snapshot', (response, jpeg) => this.snapshots.onResponse(response, jpeg));
    bus.on('result', (result) => this.snapshots.onResult(result));
    bus.on('cameraState', (camera, state) => this.snapshots.onState(camera, state));
  }

  start(): void {
    this.cameras.configure(this.options.settings.cameras);
  }

  reconfigure({ settings, changes }: Reconfiguration): void {
    const reopened = changes.flatMap(({ restarts, path }) => (restarts === 'camera' && path[1]) || []);
    this.cameras.configure(settings.cameras, reopened);
    if (changes.some(({ restarts, path }) => path[0] === 'model' && restarts === 'nothing')) {
      this.supervisor.send({ type: 'filter', settings: settings.model });
    }
  }

  stop(): Promise<void> {
    return this.supervisor.stop();
  }
}
