import type { SceneEvent } from './payloads.js';

export type Cause =
  | 'clocks_unlocked'
  | 'thermal_throttle'
  | 'over_current'
  | 'power_mode'
  | 'gpu_idle'
  | 'gpu_contention'
  | 'cpu_contention'
  | 'memory_pressure'
  | 'overload'
  | 'camera_lost'
  | 'zero_copy_failed'
  | 'camera_blind'
  | 'cpu_fallback'
  | 'detections_capped'
  | 'duplicate_device_id'
  | 'events_refused'
  | 'storage'
  | 'events_dropped'
  | 'config_refused'
  | 'unexplained';

export interface Finding {
  cause: Cause;
  camera: string | null;
  since: string;
  values: Record<string, number | null>;
  evidence: string;
  remedy: string;
}

/** An event without its envelope and id. */
export type EventBody =
  | SceneEvent
  | { type: 'finding_raised' | 'finding_cleared'; finding: Finding }
  | { type: 'camera_lost'; camera: string; error: string | null }
  // `lost_s` is null for a camera that was lost in an earlier run.
  | { type: 'camera_restored'; camera: string; lost_s: number | null };

/** What goes with a type of event. */
export type FieldsOf<Type, Body = EventBody> = Body extends { type: infer Types }
  ? Type extends Types
    ? Omit<Body, 'type'>
    : never
  : never;
