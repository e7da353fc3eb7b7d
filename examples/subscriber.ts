// Prints what every steadyframe device on a broker sees. Usage: node subscriber.ts [mqtt://HOST:PORT]
import { connect } from 'mqtt';
import type { DetectionsPayload, EventPayload, HealthPayload } from 'steadyframe';

const REMEMBERED_EVENTS = 10_000;
const seenEvents = new Set<string>();

function onDetections({ device, camera, frame, detections }: DetectionsPayload): void {
  for (const { label, score, box } of detections) {
    console.log(`${device}/${camera} frame ${frame}: ${label} ${score.toFixed(2)} at ${box.map(Math.round).join(',')}`);
  }
}

function onHealth({ device, state, findings }: HealthPayload): void {
  console.log(`${device} is ${state}`);
  for (const { cause, remedy } of findings) console.log(`${device} has ${cause}: ${remedy}`);
}

function onEvent(event: EventPayload): void {
  // An event arrives at least once, so it may arrive twice.
  if (seenEvents.has(event.id)) return;
  seenEvents.add(event.id);
  const [oldest = ''] = seenEvents;
  if (seenEvents.size > REMEMBERED_EVENTS) seenEvents.delete(oldest);
  console.log(`${event.device} event ${event.type}${event.type === 'camera_lost' ? `: ${event.camera}` : ''}`);
}

const client = connect(process.argv[2] ?? 'mqtt://localhost:1883');
client.on('error', (error) => console.error(`broker: ${error.message}`));
client.subscribe(
  ['steadyframe/+/cameras/+/detections', 'steadyframe/+/health', 'steadyframe/+/events'],
  { qos: 1 },
  () => console.log('subscribed'),
);
client.on('message', (topic, message) => {
  // An empty message clears a retained topic.
  if (message.length === 0) return;
  const payload = JSON.parse(message.toString());
  if (topic.endsWith('/detections')) onDetections(payload);
  else if (topic.endsWith('/health')) onHealth(payload);
  else onEvent(payload);
});
