import type { Bus } from '../common/bus.js';
import type { Log } from '../common/log/log.js';
import type { Redactor } from '../common/log/redactor.js';
import type { CountsBody } from '../common/types/detections.js';
import type { Health } from '../common/types/health.js';
import type { Snapshot, SnapshotOptions } from '../common/types/snapshots.js';
import type { Settings } from '../config/settings.js';

/** What every output gets from the daemon: the bus to subscribe to, and the present state to read. */
export interface OutputContext {
  bus: Bus;
  log: Log;
  redactor: Redactor;
  settings(): Settings;
  health(): Health;
  /** The model's class names. Null until it has loaded. */
  labels(): string[] | null;
  /** Undefined for a camera that does not exist. */
  counts(camera: string): CountsBody | undefined;
  snapshot(camera: string, options: SnapshotOptions): Promise<Snapshot>;
}
