const PUBLISH_AT_QOS_0 = 0x30;
const LONGEST_HEADER_BYTES = 5;
const TOPIC_LENGTH_BYTES = 2;

/**
 * An MQTT 3.1.1 PUBLISH at QoS 0, as one buffer. The client library writes a packet in five pieces on the next tick,
 * which costs each frame's boxes about 0.1 ms more.
 */
export function encodeLivePacket(topic: string, payload: string): Buffer {
  const topicBytes = Buffer.byteLength(topic);
  const bodyBytes = TOPIC_LENGTH_BYTES + topicBytes + Buffer.byteLength(payload);
  const packet = Buffer.allocUnsafe(LONGEST_HEADER_BYTES + bodyBytes);

  let end = packet.writeUInt8(PUBLISH_AT_QOS_0);
  // The length goes seven bits to a byte, lowest first; the top bit says that more follow.
  for (let rest = bodyBytes; rest > 0; rest >>= 7)
    end = packet.writeUInt8((rest & 0x7f) | (rest > 0x7f ? 0x80 : 0), end);
  end = packet.writeUInt16BE(topicBytes, end);
  end += packet.write(topic + payload, end);
  return packet.subarray(0, end);
}
