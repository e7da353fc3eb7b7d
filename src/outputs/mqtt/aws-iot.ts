import type { BrokerAccess } from '../../config/broker-access.js';

// AWS IoT Core silently discards messages that exceed its quotas, and keeps the connection open.

const ENDPOINT = /\.iot(?:-fips)?\.[a-z0-9-]+\.(?:amazonaws\.com(?:\.cn)?|api\.aws)\.?$/i;

export const AWS_MAX_PAYLOAD_BYTES = 128_000;
/** For all cameras together. This fits in the QoS 0 share of the quota, and leaves some for snapshots. */
export const AWS_MAX_DETECTIONS_HZ = 50;

/** The quotas are per second. The extra 200 ms allow for messages that the network delivers closer together. */
const WINDOW_MS = 1200;
const QUOTA = { messages: 100, bytes: 512_000 };
/** The share of the quota that one QoS level may use, so that it cannot starve the other. */
const MAX_SHARE = 0.7;

export function isAwsIot(url: string): boolean {
  return ENDPOINT.test(new URL(url).hostname);
}

/** Port 443 serves HTTPS too, so AWS IoT has to be told that this is MQTT, and how the device logs in. */
export function alpnProtocols({ url, cert }: BrokerAccess): string[] | undefined {
  const { protocol, port } = new URL(url);
  if (!isAwsIot(url) || protocol !== 'mqtts:' || port !== '443') return undefined;
  return [cert === undefined ? 'mqtt' : 'x-amzn-mqtt-ca'];
}

export interface Publish {
  topic: string;
  bytes: number;
  qos: 0 | 1;
  retain: boolean;
}

/** Enforces AWS IoT's limits: messages and bytes per second, and one retained message per second on each topic. */
export class AwsRateLimiter {
  private readonly recent: (Publish & { atMs: number })[] = [];

  /** Counts the message and returns 0 if it may be sent now. Otherwise returns the milliseconds to wait. */
  take(publish: Publish, nowMs: number): number {
    const { recent } = this;
    while (recent[0] && nowMs - recent[0].atMs >= WINDOW_MS) recent.shift();
    const fitsWith = (others: Publish[], share: number): boolean =>
      others.length < share * QUOTA.messages &&
      others.reduce((sum, { bytes }) => sum + bytes, publish.bytes) <= share * QUOTA.bytes;
    const sameQos = recent.filter(({ qos }) => qos === publish.qos);
    const repeatsTopic = publish.retain && recent.some(({ topic, retain }) => retain && topic === publish.topic);
    if (repeatsTopic || !fitsWith(recent, 1) || !fitsWith(sameQos, MAX_SHARE)) {
      return (recent[0]?.atMs ?? nowMs) + WINDOW_MS - nowMs;
    }
    recent.push({ ...publish, atMs: nowMs });
    return 0;
  }
}
