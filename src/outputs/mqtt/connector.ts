import { connect, ErrorWithReasonCode, type IClientOptions, type MqttClient, ReasonCodes } from 'mqtt';
import { allowSlowLinks } from '../../common/network.js';
import type { BrokerAccess } from '../../config/broker-access.js';
import type { MqttSettings } from '../../config/settings.js';
import { enforceAckDeadline } from './ack-deadline.js';
import { alpnProtocols } from './aws-iot.js';
import { type ConnectError, isHangUp, isLoginRefusal, isVersionRefusal } from './errors.js';

/** For a client that runs beside the daemon. MQTT.js prefers a `?clientId=` in the URL, which is the daemon's id. */
export function clientIdOptions(clientId: string): IClientOptions {
  return { clientId, query: {} };
}

/** Disconnects cleanly, so that the will is not published. */
export function disconnect(client: MqttClient): void {
  client.end(() => {});
  // A broker need not close the socket in return.
  client.stream.once('finish', () => client.stream.destroy());
}

interface ConnectListeners {
  onOpen(): void;
  /** `error` is the connection's first error. */
  onClose(error: ConnectError | null): void;
}

/**
 * The attempts under `protocol: auto`. Some brokers without MQTT 5 just hang up on it, but so does any broker that is
 * restarting or overloaded. So a probe first shows that the broker is up, and MQTT 5 gets a second chance.
 */
type Attempt = 'first' | 'probe' | 'second' | 'fallback';

/**
 * Opens connections to one broker. Each has its own MQTT.js client, and any error closes it. This class chooses the
 * MQTT version, and whether a password from the URL is percent-decoded. The caller decides when to connect.
 */
export class Connector {
  private loginRefusals = 0;
  private attempt: Attempt = 'first';
  private probeAccepted = false;

  constructor(
    public access: BrokerAccess,
    private readonly protocol: MqttSettings['protocol'],
  ) {}

  /** `options.properties` apply only under MQTT 5. */
  connect({ properties, ...options }: IClientOptions, { onOpen, onClose }: ConnectListeners): MqttClient {
    const { url, username, password, ca, cert, key } = this.access;
    const isVersion5 = this.protocol !== '3.1.1' && (this.attempt === 'first' || this.attempt === 'second');
    allowSlowLinks();
    const client = connect(url, {
      ...{ username, password, ca, cert, key },
      ...(isVersion5 ? { protocolVersion: 5, properties } : { protocolVersion: 4 }),
      ALPNProtocols: alpnProtocols(this.access),
      reconnectPeriod: 0,
      // The cache is 65,536 buffers, made during the first write.
      writeCache: false,
      // The client would put the URL together again without the brackets of an IPv6 address.
      transformWsUrl: () => url.replace(/#.*/, ''),
      ...options,
    });
    let firstError: ConnectError | null = null;
    const fail = (error: ConnectError): void => {
      firstError ??= error;
      client.stream.destroy();
    };
    client.on('error', fail);
    // The client does not report an error that has no code, such as a web server's refusal of a WebSocket.
    client.stream.on('error', fail);
    client.on('disconnect', ({ reasonCode = 0 }) => {
      const reason = ReasonCodes[reasonCode as keyof typeof ReasonCodes] || `code ${reasonCode}`;
      fail(new ErrorWithReasonCode(`the broker disconnected: ${reason}`, reasonCode));
    });
    enforceAckDeadline(client, fail);
    client.once('connect', () => {
      this.probeAccepted = this.attempt === 'probe';
      if (this.probeAccepted) return disconnect(client);
      // The broker may have been upgraded by the next connection.
      this.attempt = 'first';
      onOpen();
    });
    client.once('close', () => onClose(firstError));
    return client;
  }

  /** Call this after a failed attempt. Returns true if there is another MQTT version or form of the password to try. */
  shouldRetryAtOnce(error: ConnectError | null): boolean {
    const next = this.nextAttempt(error) ?? (this.swapPassword(error) ? this.attempt : null);
    this.attempt = next ?? 'first';
    this.probeAccepted = false;
    return next !== null;
  }

  private nextAttempt(error: ConnectError | null): Attempt | null {
    if (this.protocol !== 'auto' || this.attempt === 'fallback') return null;
    if (this.attempt === 'probe') return this.probeAccepted ? 'second' : null;
    if (isVersionRefusal(error)) return 'fallback';
    if (!isHangUp(error)) return null;
    return this.attempt === 'first' ? 'probe' : 'fallback';
  }

  private swapPassword(error: ConnectError | null): boolean {
    const { password, rawPassword } = this.access;
    if (!isLoginRefusal(error) || rawPassword === undefined) return false;
    this.access = { ...this.access, password: rawPassword, rawPassword: password };
    return ++this.loginRefusals % 2 === 1;
  }
}
