import { setDefaultAutoSelectFamilyAttemptTimeout } from 'node:net';

const TIME_FOR_EACH_ADDRESS_MS = 2000;

/**
 * Node.js abandons each of a name's addresses but the last after 250 ms, so over a mobile or satellite link without
 * IPv6 it never connects.
 */
export function allowSlowLinks(): void {
  setDefaultAutoSelectFamilyAttemptTimeout(TIME_FOR_EACH_ADDRESS_MS);
}
