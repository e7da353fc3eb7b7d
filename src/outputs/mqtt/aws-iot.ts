import type { BrokerAccess } from '../../config/broker-access.js';

// AWS IoT Core discards what is over its quotas without a word, and keeps the connection.

const ENDPOINT = /\.iot(?:-fips)?\.[a-z0-9-]+\.(?:amazonaws\.com(?:\.cn)?|api\.aws)\.?$/i;

export const AWS_MAX_PAYLOAD_BYTES = 128_000;
/** Of all cameras together. It fits in the share for QoS 0, with room for snapshots. */
export const AWS_MAX_DETECTIONS_HZ = 50;

/** The quotas are per second. The rest is a margin for messages that the network delivers closer together. */
const WINDOW_MS = 1200;
const QUOTA = { messages: 100, bytes: 512_000 };
/** The most of the quota that one QoS may use, so that neither crowds out the other. */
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

/** Keeps publishes to AWS IoT's rates: messages and bytes a second, and one retained message a second on a topic. */
export class AwsRateLimiter {
  private readonly recent: (Publish & { atMs: number })[] = [];

  /** Counts the message and gives 0 if it may be sent now. Otherwise gives the time after which to ask again. */
  take(publish: Publish, nowMs: number): number {
    const { recent } = this;
    while (recent[0] && nowMs - recent[0].atMs >= WINDOW_MS) recent.shift();
    const fitsBeside = (others: Publish[], share: number): boolean =>
      others.length < share * QUOTA.messages &&
      others.reduce((sum, { bytes }) => sum + bytes, publish.bytes) <= share * QUOTA.bytes;
    const sameQos = recent.filter(({ qos }) => qos === publish.qos);
    const repeatsTopic = publish.retain && recent.some(({ topic, retain }) => retain && topic === publish.topic);
    if (repeatsTopic || !fitsBeside(recent, 1) || !fitsBeside(sameQos, MAX_SHARE)) {
      return (recent[0]?.atMs ?? nowMs) + WINDOW_MS - nowMs;
    }
    recent.push({ ...publish, atMs: nowMs });
    return 0;
  }
}
