import type { Finding } from '../health/payload.js';
import type { SceneEvent } from './payloads.js';

/** An event without its envelope and id. */
export type EventBody =
  | SceneEvent
  | { type: 'finding_raised' | 'finding_cleared'; finding: Finding }
  | { type: 'camera_lost'; camera: string; error: string | null }
  | { type: 'camera_restored'; camera: string; lost_s: number };

/** What goes with a type of event. */
export type FieldsOf<Type, Body = EventBody> = Body extends { type: infer Types }
  ? Type extends Types
    ? Omit<Body, 'type'>
    : never
  : never;
