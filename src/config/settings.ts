import type { Point } from '../common/geometry.js';
import type { LogLevel } from '../common/log/log.js';
import type { WakeMode } from '../common/types/model.js';
import type { ModelSettings } from '../models/settings.js';

export const SHAPE_KINDS = ['zones', 'lines', 'masks'] as const;
export type ShapeKind = (typeof SHAPE_KINDS)[number];

export const SCENE_EVENTS = ['zone_enter', 'zone_exit', 'zone_dwell', 'line_cross'] as const;

export const MAX_CAMERAS = 64;
export const MAX_FRAME_SIDE = 8192;
export const MIN_SNAPSHOT_WIDTH = 16;

/** Of a box, in per cent of the picture. */
export interface AreaFilter {
  min_area_pct: number;
  max_area_pct: number;
}

export interface ObjectFilter extends AreaFilter {
  classes: 'all' | string[];
}

export interface LineSettings extends ObjectFilter {
  points: Point[];
  margin_pct: 'auto' | number;
}

export interface ZoneSettings extends LineSettings {
  dwell_s: number | null;
}

export type MaskSettings = Pick<LineSettings, 'points' | 'classes'>;

export interface CameraSettings extends AreaFilter {
  /** A URL, or an absolute path. */
  source: string;
  username: string | null;
  password: string | null;
  password_file: string | null;
  ca_file: string | null;
  mode: 'continuous' | 'trigger';
  width: 'auto' | number;
  height: 'auto' | number;
  fps: 'auto' | number;
  format: 'auto' | 'raw' | 'mjpeg';
  decoder: 'auto' | 'software';
  zero_copy: boolean;
  transport: 'tcp' | 'udp';
  jitter_buffer_ms: number;
  timeout_s: number;
  blind_check: boolean;
  rotate_deg: 0 | 90 | 180 | 270;
  max_fps: 'all' | number;
  loop: boolean;
  snapshot_on: (typeof SCENE_EVENTS)[number][] | null;
  snapshot_interval_s: number;
  zones: Record<string, ZoneSettings>;
  lines: Record<string, LineSettings>;
  masks: Record<string, MaskSettings>;
}

export interface MqttSettings {
  url: string;
  protocol: 'auto' | '3.1.1' | 5;
  username: string | null;
  password: string | null;
  password_file: string | null;
  ca_file: string | null;
  cert_file: string | null;
  key_file: string | null;
  keepalive_s: number;
  topic_prefix: string;
  detections: 'all' | 'changes' | 'off';
  detections_max_hz: number | null;
  counts_max_hz: number;
  snapshot_max_width: 'full' | number;
  commands: boolean;
}

export const HOOK_NAMES = ['before_lock', 'after_lock', 'before_restore', 'after_restore'] as const;
export type HookName = (typeof HOOK_NAMES)[number];

export interface ClockSettings {
  lock: boolean;
  power_mode: string;
  max_fan: boolean;
  lock_discrete_gpu: boolean;
  /** Each hook is a program and its arguments. */
  hooks: Record<HookName, string[] | null> & { timeout_s: number };
}

/** The effective configuration. Keys are spelled as in the file; every path is absolute. */
export interface Settings {
  device_id: string;
  state_dir: string;
  model: ModelSettings;
  cameras: Record<string, CameraSettings>;
  latency: { target_ms: 'auto' | number; wake: 'auto' | WakeMode; thermal_guard: boolean };
  mqtt: MqttSettings;
  outbox: { max_mb: number; max_age_h: number };
  home_assistant: { enabled: boolean; discovery_prefix: string; birth_topic: string };
  clocks: ClockSettings;
  health: { interval_s: number };
  http: { listen: string; token_file: string | null };
  platform: { root: string };
  log: { level: LogLevel };
}
