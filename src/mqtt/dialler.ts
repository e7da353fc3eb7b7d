import { connect, ErrorWithReasonCode, type IClientOptions, type MqttClient, ReasonCodes } from 'mqtt';
import { allowSlowLinks } from '../slow-links.js';
import type { BrokerAccess } from './access.js';
import { type ConnectError, isLoginRefusal } from './faults.js';

/** For a client beside the daemon. MQTT.js lets `?clientId=` in a URL win, and the two would drop each other. */
export function ownId(clientId: string): IClientOptions {
  return { clientId, query: {} };
}

/** Makes connections to one broker, each with a client of its own that any error ends. When to dial is not its concern. */
export class Dialler {
  private refusals = 0;

  constructor(public access: BrokerAccess) {}

  /** `onClose` gets the first error. */
  dial(options: IClientOptions, onClose: (error: ConnectError | null) => void): MqttClient {
    const { url, username, password, ca, cert, key } = this.access;
    allowSlowLinks();
    const client = connect(url, {
      ...{ username, password, ca, cert, key },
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
    // The client keeps quiet about an error that has no code, such as a web server's refusal of a WebSocket.
    client.stream.on('error', fail);
    client.on('disconnect', ({ reasonCode = 0 }) => {
      const reason = ReasonCodes[reasonCode as keyof typeof ReasonCodes] || `code ${reasonCode}`;
      fail(new ErrorWithReasonCode(`the broker said: ${reason}`, reasonCode));
    });
    client.once('close', () => onClose(firstError));
    return client;
  }

  /** After a refused login it turns to the password's other spelling. True if that is to be tried before giving up. */
  triesOtherSpelling(error: ConnectError | null): boolean {
    const { password, otherSpelling } = this.access;
    if (!isLoginRefusal(error) || otherSpelling === undefined) return false;
    this.access = { ...this.access, password: otherSpelling, otherSpelling: password };
    return ++this.refusals % 2 === 1;
  }
}
