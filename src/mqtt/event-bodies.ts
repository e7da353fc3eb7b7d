import type { Finding } from '../health/payload.js';

/** An event without its envelope and id. */
export type EventBody =
  | { type: 'finding_raised' | 'finding_cleared'; finding: Finding }
  | { type: 'camera_lost'; camera: string; error: string | null }
  | { type: 'camera_restored'; camera: string; lost_s: number };
