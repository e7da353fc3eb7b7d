import { HEALTH_STATES, type HealthState } from '../../common/types/health.js';

/** Far above the health of 64 cameras, each with a finding. */
export const MAX_HEALTH_BYTES = 256 * 1024;
const MAX_FINDINGS = 8;
const MAX_WORD_LENGTH = 64;
const LARGEST_FIGURE = 1e6;

/** What the table needs of a health message. Its size is bounded, whatever was sent. */
export interface Digest {
  state: HealthState;
  cameras: number;
  streaming: number;
  /** Of the streaming cameras together. */
  fps: number | null;
  p50Ms: number | null;
  p99Ms: number | null;
  baselineMs: number | null;
  /** The first few, as they came: they are not yet safe to print. */
  findings: string[];
  findingCount: number;
  intervalS: number | null;
  /** When it was sent, if the sender trusts its clock. */
  epochMs: number | null;
}

function fieldsOf(value: unknown): Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value) ? (value as Record<string, unknown>) : {};
}

function figure(value: unknown): number | null {
  return typeof value === 'number' && value >= 0 && value < LARGEST_FIGURE ? value : null;
}

/** A copy, as a slice would keep the whole of a long string alive. */
function word(value: unknown): string | null {
  return typeof value === 'string' && value !== '' ? [...value.slice(0, MAX_WORD_LENGTH)].join('') : null;
}

function describeFinding(finding: unknown): string {
  const { cause, camera } = fieldsOf(finding);
  const where = word(camera);
  return `${word(cause) ?? '?'}${where === null ? '' : ` (${where})`}`;
}

function parse(payload: Buffer): unknown {
  try {
    return payload.length > MAX_HEALTH_BYTES ? null : JSON.parse(payload.toString());
  } catch {
    return null;
  }
}

/** Anyone may have sent it. Null when it is not health at all; a field of the wrong type is unknown. */
export function digestOf(payload: Buffer): Digest | null {
  const health = fieldsOf(parse(payload));
  const state = HEALTH_STATES.find((known) => known === health.state);
  if (!state) return null;
  const cameras = Object.values(fieldsOf(health.cameras)).map(fieldsOf);
  const streaming = cameras.filter((camera) => camera.state === 'streaming');
  const rates = streaming.flatMap(({ fps }) => figure(fps) ?? []);
  const latency = fieldsOf(health.latency_ms);
  const findings = Array.isArray(health.findings) ? health.findings : [];
  return {
    state,
    cameras: cameras.length,
    streaming: streaming.length,
    fps: rates.length > 0 ? figure(rates.reduce((sum, fps) => sum + fps)) : null,
    p50Ms: figure(latency.p50),
    p99Ms: figure(latency.p99),
    baselineMs: figure(latency.baseline),
    findings: findings.slice(0, MAX_FINDINGS).map(describeFinding),
    findingCount: findings.length,
    intervalS: figure(health.interval_s),
    epochMs: (health.time_trusted === true && Date.parse(word(health.time) ?? '')) || null,
  };
}
