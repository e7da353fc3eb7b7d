import { createHash } from 'node:crypto';
import { identityOf } from '../../common/log/address-secrets.js';
import type { CameraProblems } from '../../common/types/cameras.js';
import type { Health } from '../../common/types/health.js';
import type { ReloadOutcome } from '../../config/changes.js';
import { maskSettings } from '../../config/secrets.js';
import type { Settings } from '../../config/settings.js';

// A client writes one line of JSON, `{"request": NAME}`, and reads one back. Any local user may ask for `status`,
// so it changes nothing and holds none of the config's text. The other requests are served on the private socket alone.

/** Tell which settings a daemon runs with, without showing them. Secrets are left out, as a digest can be guessed at. */
export interface Fingerprints {
  model: string;
  mqtt: string;
  /** Of each camera's source. */
  cameras: Record<string, string>;
}

export interface DaemonStatus {
  device: string;
  pid: number;
  uid: number | null;
  uptime_ms: number;
  state_dir: string;
  fingerprints: Fingerprints;
  /** Null while the model is being fetched. */
  health: Health | null;
  /** Absent if the daemon is of an earlier release, as it is between an upgrade and its restart. */
  camera_problems?: Record<string, CameraProblems>;
}

/** Each kind of request, and its answer. */
export interface Answers {
  status: DaemonStatus;
  config_file: string;
  reload: ReloadOutcome;
}

export type Reply<Answer> = { schema: 1 } & ({ ok: true; answer: Answer } | { ok: false; error: string });

export function fingerprintsOf(settings: Settings): Fingerprints {
  const { model, mqtt } = maskSettings(settings);
  const digest = (value: unknown): string => createHash('sha256').update(JSON.stringify(value)).digest('hex');
  return {
    model: digest(model),
    mqtt: digest(mqtt),
    cameras: Object.fromEntries(
      Object.entries(settings.cameras).map(([name, { source }]) => [name, digest(identityOf(source))]),
    ),
  };
}

export function daemonStatus(
  settings: Settings,
  health: Health | null,
  camera_problems: DaemonStatus['camera_problems'],
): DaemonStatus {
  return {
    device: settings.device_id,
    pid: process.pid,
    uid: process.geteuid?.() ?? null,
    uptime_ms: Math.round(process.uptime() * 1000),
    state_dir: settings.state_dir,
    fingerprints: fingerprintsOf(settings),
    health,
    camera_problems,
  };
}
