import { printable } from '../log/printable.js';
import type { DetectionsBody } from '../mqtt/payloads.js';

interface HealthDigest {
  state: string;
  backend: string | null;
  latency_ms: { p50: number | null; p99: number | null };
  findings: { evidence: string }[];
}

export function readableDetections({ frame, latency_ms, detections }: DetectionsBody): string {
  const found = detections.map(
    ({ label, score, box }) => `${label} ${score.toFixed(2)} [${box.map(Math.round).join(',')}]`,
  );
  return printable(`frame ${frame}  ${latency_ms.total.toFixed(1)} ms  ${found.join('  ') || 'nothing'}`);
}

function readableHealth({ state, backend, latency_ms: { p50, p99 }, findings }: HealthDigest): string {
  const latency = p50 === null || p99 === null ? null : `p50 ${p50.toFixed(1)} ms  p99 ${p99.toFixed(1)} ms`;
  return printable([state, backend, latency, ...findings.map(({ evidence }) => evidence)].filter(Boolean).join('  '));
}

/** One of our own messages as a line for people. */
export function readableMessage(topic: string, payload: string): string {
  if (topic.endsWith('/detections')) return `${topic}  ${readableDetections(JSON.parse(payload))}`;
  if (topic.endsWith('/health')) return `${topic}  ${readableHealth(JSON.parse(payload))}`;
  return printable(`${topic}  ${payload}`);
}
