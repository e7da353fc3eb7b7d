import { isPlausibleTime } from '../../common/envelope.js';
import type { Problem } from '../../common/errors.js';
import type { BrokerAccess } from '../../config/broker-access.js';

const CONNACK_BAD_VERSION = 1;
const CONNACK_BAD_CLIENT_ID = 2;
const CONNACK_BAD_LOGIN = 4;
const CONNACK_NOT_AUTHORISED = 5;

// The reason codes of MQTT 5.
const BAD_VERSION = 132;
const BAD_CLIENT_ID = 133;
const BAD_LOGIN = 134;
const NOT_AUTHORISED = 135;
const SESSION_TAKEN_OVER = 142;
const PACKET_TOO_LARGE = 149;
const BAD_PAYLOAD = 153;
const NO_RETAIN = 154;
const NO_SUCH_QOS = 155;

const LOGIN_REFUSALS: unknown[] = [CONNACK_BAD_LOGIN, CONNACK_NOT_AUTHORISED, BAD_LOGIN, NOT_AUTHORISED];

const NO_ANSWER = failure('it does not answer', 'check mqtt.url, the network and any firewall');

/** `code` is a number when the broker refused, and a name when the network or TLS failed. */
export type ConnectError = Error & { code?: string | number };

export function isLoginRefusal(error: ConnectError | null): boolean {
  return LOGIN_REFUSALS.includes(error?.code);
}

/** The codes up to 5 exist only before MQTT 5. An older broker may misread the request, and return any of them. */
export function isVersionRefusal(error: ConnectError | null): boolean {
  return typeof error?.code === 'number' && (error.code <= CONNACK_NOT_AUTHORISED || error.code === BAD_VERSION);
}

export function isHangUp(error: ConnectError | null): boolean {
  return !error || error.code === 'ECONNRESET' || error.code === 'EPIPE';
}

export function mayBeTakeover(error: ConnectError | null): boolean {
  return isHangUp(error) || error?.code === SESSION_TAKEN_OVER;
}

export function explainLoss(error: ConnectError | null): string {
  if (error?.code === SESSION_TAKEN_OVER) return 'another device connected with the same device_id';
  return error?.message.trim() || 'closed by the broker';
}

/** The wait before a message that the broker refused is sent again. */
export const RESEND_REFUSED_MESSAGE_MS = 2000;

/** Why the broker refused a message. Only MQTT 5 reports this. */
export interface Refusal {
  reason: string;
  /** The message itself is at fault, so sending it again cannot succeed. */
  permanent: boolean;
}

export const TOO_LARGE: Refusal = {
  reason: 'it is over the maximum packet size; raise that on the broker',
  permanent: true,
};

/** Returns null when the publish failed because the connection ended. */
export function refusalOf({ code, message }: ConnectError): Refusal | null {
  if (code === PACKET_TOO_LARGE) return TOO_LARGE;
  if (code === NOT_AUTHORISED)
    return { reason: "not authorised; allow it in the broker's access list", permanent: false };
  if (typeof code !== 'number' && !message.startsWith('Publish refused')) return null;
  return { reason: `${message}; check the broker's log`, permanent: code === BAD_PAYLOAD };
}

type ConnectProblem = Problem & { fix: string };

interface ExplainOptions {
  epochMs?: number;
  /** Leaves out the host names in the broker's certificate, for a report that may be shared. */
  hideHostNames?: boolean;
}

function failure(cause: string, fix: string): ConnectProblem {
  return { code: 'failed', cause, fix };
}

/** Why a connection attempt failed. The same error always has the same text, so that the log can skip repeats. */
export function explainFailure(
  error: ConnectError | null,
  { username, secure }: BrokerAccess,
  { epochMs = Date.now(), hideHostNames = false }: ExplainOptions = {},
): ConnectProblem {
  if (isLoginRefusal(error)) {
    return username === undefined
      ? failure('it does not allow anonymous clients', 'set mqtt.username and mqtt.password')
      : failure('it refused the user name or password', 'check mqtt.username and mqtt.password or mqtt.password_file');
  }
  if (!error || isHangUp(error)) {
    const fix = secure
      ? 'check that the port is for TLS, and whether it needs mqtt.cert_file and mqtt.key_file'
      : 'if the port is for TLS, start mqtt.url with mqtts://';
    return failure('it hung up before answering', fix);
  }
  switch (error.code) {
    case CONNACK_BAD_VERSION:
    case BAD_VERSION:
      return failure('it does not support this version of MQTT', 'set mqtt.protocol to auto');
    case NO_RETAIN:
    case NO_SUCH_QOS:
      return failure(
        'it does not offer retained messages at QoS 1, which steadyframe needs',
        'turn them on in the broker',
      );
    case CONNACK_BAD_CLIENT_ID:
    case BAD_CLIENT_ID:
      return failure('it refused the client id', 'check which ids it allows, or change device_id');
    case 'ECONNREFUSED':
      return failure('nothing is listening there', 'start the broker, or correct mqtt.url');
    case 'ENOTFOUND':
    case 'EAI_AGAIN':
      return failure('its name cannot be resolved', "check mqtt.url and this device's DNS");
    case 'ENETUNREACH':
    case 'EHOSTUNREACH':
    case 'ETIMEDOUT':
      return NO_ANSWER;
    case 'SELF_SIGNED_CERT_IN_CHAIN':
    case 'DEPTH_ZERO_SELF_SIGNED_CERT':
    case 'UNABLE_TO_VERIFY_LEAF_SIGNATURE':
    case 'UNABLE_TO_GET_ISSUER_CERT':
    case 'UNABLE_TO_GET_ISSUER_CERT_LOCALLY':
    case 'CERT_SIGNATURE_FAILURE':
      return failure(
        'its certificate is from an unknown CA',
        'set mqtt.ca_file to the certificate of the CA that signed it',
      );
    case 'ERR_TLS_CERT_ALTNAME_INVALID':
      return failure(
        `its certificate is for another host name${hideHostNames ? '' : ` (${certificateNames(error)})`}`,
        'use that name in mqtt.url',
      );
    case 'CERT_NOT_YET_VALID':
      return isPlausibleTime(epochMs)
        ? failure('its certificate is not valid yet', "check this device's clock")
        : failure(
            `its certificate is not valid yet, because this device's clock says ${new Date(epochMs).getUTCFullYear()}`,
            'set the clock',
          );
    case 'CERT_HAS_EXPIRED':
      return failure('its certificate has expired', "renew it, or check this device's clock");
    case 'ERR_SSL_TLSV13_ALERT_CERTIFICATE_REQUIRED':
      return failure('it requires a client certificate', 'set mqtt.cert_file and mqtt.key_file');
    case 'ERR_SSL_TLSV1_ALERT_UNKNOWN_CA':
    case 'ERR_SSL_SSLV3_ALERT_BAD_CERTIFICATE':
    case 'ERR_SSL_SSLV3_ALERT_CERTIFICATE_EXPIRED':
      return failure(
        'it refused the client certificate',
        'check that mqtt.cert_file is in date and from a CA that it trusts',
      );
    case 'ERR_SSL_WRONG_VERSION_NUMBER':
      return failure('it does not use TLS on that port', 'correct the port in mqtt.url, or use mqtt://');
    default:
      if (error.message === 'connack timeout') return NO_ANSWER;
      // OpenSSL's messages start with a thread id and run over several lines.
      return failure(
        typeof error.code === 'string' ? error.code : error.message,
        "check mqtt.url and the broker's log",
      );
  }
}

function certificateNames(error: Error & { cert?: { subjectaltname?: string; subject?: { CN?: string } } }): string {
  return error.cert?.subjectaltname ?? error.cert?.subject?.CN ?? 'none listed';
}
