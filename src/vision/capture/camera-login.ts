import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { codeOf, UserError } from '../../common/errors.js';
import type { Credentials } from '../../common/url-credentials.js';
import type { CameraSettings } from '../../config/settings.js';

const MINUTE_MS = 60_000;
/** Cameras lock an account after five or so wrong logins. The first delay is short, as one may still be booting. */
const RETRY_DELAYS_MS = [5000, MINUTE_MS, 10 * MINUTE_MS];
const MAX_RETRY_DELAY_MS = 30 * MINUTE_MS;
const PEM_CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

export interface CameraAccess extends Pick<Credentials, 'url' | 'username' | 'password'> {
  /** The certificates of `ca_file`, as PEM. */
  trusted: string[];
}

function fileError(key: string, file: string, fault: string, fix: string): UserError {
  return new UserError('bad_source', `its ${key} ${file} ${fault}`, fix);
}

function readFile(key: string, file: string): Buffer {
  try {
    return readFileSync(file);
  } catch (error) {
    throw fileError(
      key,
      file,
      `cannot be read (${codeOf(error)})`,
      "check the path, and that steadyframe's user may read it",
    );
  }
}

function readPassword(file: string): string {
  const password = new TextDecoder().decode(readFile('password_file', file)).replace(/[\r\n]+$/, '');
  if (!/^[^\p{Cc}\uFFFD]+$/u.test(password)) {
    throw fileError('password_file', file, 'is not one line of UTF-8 text', 'put only the password in it');
  }
  return password;
}

function readCertificates(file: string): string[] {
  const bytes = readFile('ca_file', file);
  try {
    // Cameras and browsers also export a single certificate as DER.
    return (bytes.toString().match(PEM_CERTIFICATE) ?? [bytes]).map((one) => new X509Certificate(one).toString());
  } catch {
    throw fileError('ca_file', file, 'holds no valid certificate', "give the camera's certificate in PEM form");
  }
}

/** The credentials of a network camera, and the delays between refused logins. */
export class CameraLogin {
  private refusals = 0;
  private usesRawPassword = false;

  constructor(
    private readonly inUrl: Credentials,
    private readonly settings: CameraSettings,
  ) {}

  /** Reads the files each time, so that one which appears later is found. Throws a UserError if one is unusable. */
  read(): CameraAccess {
    const { inUrl } = this;
    const { username, password, password_file, ca_file } = this.settings;
    const fromUrl = (this.usesRawPassword && inUrl.rawPassword) || inUrl.password;
    return {
      url: inUrl.url,
      username: username ?? inUrl.username,
      password: password_file === null ? (password ?? fromUrl) : readPassword(password_file),
      trusted: ca_file === null ? [] : readCertificates(ca_file),
    };
  }

  onAccepted(): void {
    this.refusals = 0;
  }

  /** Returns the delay before the next login, or undefined if there is no user name and so no account to lock. */
  onRefused(): number | undefined {
    const { username, password, password_file } = this.settings;
    if ((username ?? this.inUrl.username) === null) return undefined;
    const delayMs = RETRY_DELAYS_MS[this.refusals++] ?? MAX_RETRY_DELAY_MS;
    if (!this.inUrl.rawPassword || (password ?? password_file) !== null) return delayMs;
    // A password such as a%41 may be percent-encoded or literal. Both are tried in turn, the second time at once.
    this.usesRawPassword = !this.usesRawPassword;
    return this.refusals === 1 ? 0 : delayMs;
  }
}
