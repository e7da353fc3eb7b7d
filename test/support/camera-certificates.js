import { readFileSync } from 'node:fs';
import { makeCa } from '../outputs/mqtt/certificates.js';
import { scratchFolder } from './cli.js';

/** Each case has the options of a TLS server on 127.0.0.1, a camera's `ca_file`, and whether they go together. */
export function certificateCases(t) {
  const folder = scratchFolder(t);
  const [maker, stranger] = [makeCa(folder, 'maker'), makeCa(folder, 'stranger')];
  const serve = ({ certFile, keyFile }) => ({ cert: readFileSync(certFile), key: readFileSync(keyFile) });
  const [named, misnamed] = [maker.issue('named', 'IP:127.0.0.1'), maker.issue('misnamed')];
  const selfSigned = { certFile: stranger.caFile, keyFile: stranger.caFile.replace(/crt$/, 'key') };
  return [
    ['self-signed, and in ca_file', serve(selfSigned), selfSigned.certFile, true],
    ['from its maker, under another name, and in ca_file', serve(misnamed), misnamed.certFile, true],
    ['from the authority in ca_file', serve(named), maker.caFile, true],
    ['from that authority, for another name', serve(misnamed), maker.caFile, false],
    ['not the one in ca_file', serve(named), stranger.caFile, false],
    ['with no ca_file', serve(named), undefined, false],
  ].map(([name, tls, ca_file, isTrusted]) => ({ name, tls, keys: ca_file ? { ca_file } : {}, isTrusted }));
}
