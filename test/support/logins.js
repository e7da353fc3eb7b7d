import { createHash, randomUUID } from 'node:crypto';

/**
 * A camera's check of logins, for HTTP and RTSP. `offers` are `Basic` or digest algorithms, each with a nonce of its
 * own. `refused` counts wrong logins. `renew` makes the nonces stale.
 */
export function loginCheck({ username, password, offers, qop = true }) {
  const realm = 'IP Camera, "one"';
  const counts = new Set();
  let nonce = randomUUID();

  function judge(method, uri, header) {
    if (header.startsWith('Basic ')) {
      return (
        offers.includes('Basic') && Buffer.from(header.slice(6), 'base64').toString() === `${username}:${password}`
      );
    }
    const pairs = [...header.matchAll(/(\w+)=(?:"((?:[^"\\]|\\.)*)"|([^\s,]+))/g)];
    const given = Object.fromEntries(pairs.map(([, name, quoted, bare]) => [name, quoted ?? bare]));
    const { algorithm = 'MD5' } = given;
    if (!offers.includes(algorithm) || given.uri !== uri || given.opaque !== 'kept') return false;
    const hash = (...parts) =>
      createHash(algorithm.replace(/-sess|-/g, ''))
        .update(parts.join(':'))
        .digest('hex');
    let secret = hash(username, realm, password);
    if (algorithm.endsWith('-sess')) secret = hash(secret, given.nonce, given.cnonce);
    const protection = qop ? [given.nc, given.cnonce, 'auth'] : [];
    if (given.response !== hash(secret, given.nonce, ...protection, hash(method, uri))) return false;
    if (given.nonce !== nonce + algorithm) return 'stale';
    const isReplay = qop && counts.has(given.nonce + given.nc);
    counts.add(given.nonce + given.nc);
    return !isReplay;
  }

  const check = {
    refused: 0,
    renew() {
      nonce = randomUUID();
    },
    /** Null for a good login, and else the values of the WWW-Authenticate headers. */
    challenges(method, uri, header) {
      const verdict = header !== undefined && judge(method, uri, header);
      if (verdict === true) return null;
      if (header !== undefined && verdict === false) check.refused++;
      const rest = `opaque="kept"${qop ? ', qop="auth,auth-int"' : ''}${verdict ? ', stale=true' : ''}`;
      return offers.map((offer) =>
        offer === 'Basic'
          ? 'Basic realm="camera"'
          : `Digest realm=${JSON.stringify(realm)}, nonce="${nonce}${offer}", algorithm=${offer}, ${rest}`,
      );
    },
  };
  return check;
}
