import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';

const NEW_KEY = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:prime256v1', '-nodes'];

/** A private CA in `folder`. `issue(name, altName)` returns a certificate that it has signed. */
export function makeCa(folder, caName) {
  const openssl = (...args) => execFileSync('openssl', args, { cwd: folder, stdio: 'pipe' });
  const [caFile, caKey] = [join(folder, `${caName}.crt`), join(folder, `${caName}.key`)];
  openssl('req', '-x509', ...NEW_KEY, '-subj', `/CN=${caName}`, '-days', '2', '-keyout', caKey, '-out', caFile);

  function issue(name, altName = `DNS:${name}`) {
    const [certFile, keyFile] = [join(folder, `${name}.crt`), join(folder, `${name}.key`)];
    writeFileSync(join(folder, 'extensions'), `subjectAltName=${altName}\n`);
    openssl('req', ...NEW_KEY, '-subj', `/CN=${name}`, '-keyout', keyFile, '-out', 'request');
    const signer = ['-CA', caFile, '-CAkey', caKey, '-CAcreateserial'];
    openssl('x509', '-req', '-in', 'request', ...signer, '-days', '2', '-extfile', 'extensions', '-out', certFile);
    return { certFile, keyFile };
  }
  return { caFile, issue };
}
