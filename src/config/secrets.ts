import { findSecretSpans, MASK, maskSpans, type Span, urlPasswordSpans } from '../log/secret-spans.js';
import { decodeIfEncoded } from '../url-credentials.js';
import type { Settings } from './settings.js';

/** `address` is a camera's source or the broker's URL. */
function secretSpansIn(address: string): Span[] {
  const isPipeline = /^gst:/i.test(address);
  return [...(isPipeline ? [] : urlPasswordSpans(address)), ...findSecretSpans(address)];
}

function maskAddress(address: string): string {
  return maskSpans(address, secretSpansIn(address));
}

function spellingsOf(typed: string): string[] {
  const withoutPipelineEscapes = typed.replace(/\\(.)/g, '$1');
  return [typed, decodeIfEncoded(typed), withoutPipelineEscapes];
}

/** Every secret in the settings, as typed, decoded and percent-encoded. What `password_file` holds is not read. */
export function secretsOf({ cameras, mqtt }: Settings): string[] {
  const addresses = [mqtt.url, ...Object.values(cameras).map((camera) => camera.source)];
  const typed = addresses.flatMap((address) =>
    secretSpansIn(address).map(({ start, end }) => address.slice(start, end)),
  );
  const secrets = [...typed.flatMap(spellingsOf), mqtt.password ?? ''].filter((secret) => secret !== '');
  return [...new Set(secrets.flatMap((secret) => [secret, encodeURIComponent(secret)]))];
}

/** A copy of the settings that is safe to show. */
export function maskSettings(settings: Settings): Settings {
  const masked = structuredClone(settings);
  for (const camera of Object.values(masked.cameras)) camera.source = maskAddress(camera.source);
  masked.mqtt.url = maskAddress(masked.mqtt.url);
  if (masked.mqtt.password !== null) masked.mqtt.password = MASK;
  return masked;
}
