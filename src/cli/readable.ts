import { printable } from '../common/text.js';
import type {
  CountByLabel,
  CountsBody,
  Detection,
  DetectionsBody,
  TrackedDetection,
} from '../common/types/detections.js';
import type { SceneEvent } from '../common/types/events.js';

interface HealthDigest {
  state: string;
  backend: string | null;
  latency_ms: { p50: number | null; p99: number | null };
  findings: { evidence: string }[];
}

function readableDetection({ label, score, box, track }: Detection & Partial<TrackedDetection>): string {
  return `${label} ${score.toFixed(2)} [${box.map(Math.round).join(',')}]${track ? ` #${track}` : ''}`;
}

export function readableDetections({ frame, latency_ms, detections }: DetectionsBody): string {
  const found = detections.map(readableDetection);
  return printable(`frame ${frame}  ${latency_ms.total.toFixed(1)} ms  ${found.join('  ') || 'nothing'}`);
}

function readableHealth({ state, backend, latency_ms: { p50, p99 }, findings }: HealthDigest): string {
  const latency = p50 === null || p99 === null ? null : `p50 ${p50.toFixed(1)} ms  p99 ${p99.toFixed(1)} ms`;
  return printable([state, backend, latency, ...findings.map(({ evidence }) => evidence)].filter(Boolean).join('  '));
}

function readableCount(counts: CountByLabel | null): string {
  if (counts === null) return 'unknown';
  return (
    Object.entries(counts)
      .map(([label, count]) => `${count} ${label}`)
      .join(', ') || 'none'
  );
}

function readableCounts({ objects, zones, lines }: CountsBody): string {
  const parts = [
    `in view: ${readableCount(objects)}`,
    ...Object.entries(zones ?? {}).map(([zone, counts]) => `zone ${zone}: ${readableCount(counts)}`),
    ...Object.entries(lines ?? {}).map(
      ([line, total]) => `line ${line} in: ${readableCount(total.in)}; out: ${readableCount(total.out)}`,
    ),
  ];
  return printable(parts.join('  '));
}

function readableEvent(event: SceneEvent): string {
  const where = event.type === 'line_cross' ? `${event.line} ${event.direction}` : event.zone;
  const stay = 'dwell_s' in event ? `  after ${event.dwell_s} s` : '';
  const reason = event.type === 'zone_exit' ? `, ${event.reason}` : '';
  return printable(`${event.type}  ${event.camera}  ${where}  ${event.label} #${event.track}${stay}${reason}`);
}

/** One of our own messages as a line for people. */
export function readableMessage(topic: string, bytes: Buffer): string {
  if (topic.endsWith('/snapshot') && !/\/(commands|replies)\/snapshot$/.test(topic)) {
    return `${topic}  a JPEG of ${bytes.length} bytes`;
  }
  const payload = bytes.toString();
  if (topic.endsWith('/detections')) return `${topic}  ${readableDetections(JSON.parse(payload))}`;
  if (topic.endsWith('/health')) return `${topic}  ${readableHealth(JSON.parse(payload))}`;
  if (topic.endsWith('/counts')) return `${topic}  ${readableCounts(JSON.parse(payload))}`;
  const event = topic.endsWith('/events') && JSON.parse(payload);
  return event?.track ? `${topic}  ${readableEvent(event)}` : printable(`${topic}  ${payload}`);
}
