import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { codeOf, UserError } from '../../common/errors.js';
import type { Credentials } from '../../common/url-credentials.js';
import type { CameraSettings } from '../../config/settings.js';

const MINUTE_MS = 60_000;
/** Cameras lock an account after five or so wrong logins. The first pause is short, for one that is still starting. */
const PAUSES_MS = [5000, MINUTE_MS, 10 * MINUTE_MS];
const MAX_PAUSE_MS = 30 * MINUTE_MS;
const PEM_CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

export interface CameraAccess extends Pick<Credentials, 'url' | 'username' | 'password'> {
  /** The certificates of `ca_file`, as PEM. */
  trusted: string[];
}

function readFile(key: string, file: string): Buffer {
  try {
    return readFileSync(file);
  } catch (error) {
    throw new UserError(
      'bad_source',
      `its ${key} ${file} cannot be read (${codeOf(error)})`,
      `check the path, and that steadyframe's user may read it`,
    );
  }
}

function readPassword(file: string): string {
  const password = new TextDecoder().decode(readFile('password_file', file)).replace(/[\r\n]+$/, '');
  if (!/^[^\p{Cc}\uFFFD]+$/u.test(password)) {
    throw new UserError(
      'bad_source',
      `its password_file ${file} is not one line of UTF-8 text`,
      `put only the password in it`,
    );
  }
  return password;
}

function readCertificates(file: string): string[] {
  const bytes = readFile('ca_file', file);
  try {
    // Cameras and browsers also export a single certificate as DER.
    return (bytes.toString().match(PEM_CERTIFICATE) ?? [bytes]).map((one) => new X509Certificate(one).toString());
  } catch {
    throw new UserError(
      'bad_source',
      `its ca_file ${file} holds no valid certificate`,
      `give the camera's certificate in PEM form`,
    );
  }
}

/** What a network camera is logged in to with, and how soon after a refusal. */
export class CameraLogin {
  private refusals = 0;
  private usesRawPassword = false;

  constructor(
    private readonly inUrl: Credentials,
    private readonly settings: CameraSettings,
  ) {}

  /** Reads the files anew, so one that comes late is found. Throws a UserError if one is at fault. */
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

  accepted(): void {
    this.refusals = 0;
  }

  /** Gives the pause before the next login: 0 for the first try of the other reading, and none without a user name. */
  refused(): number | undefined {
    const { username, password, password_file } = this.settings;
    if ((username ?? this.inUrl.username) === null) return undefined;
    const pauseMs = PAUSES_MS[this.refusals++] ?? MAX_PAUSE_MS;
    if (!this.inUrl.rawPassword || (password ?? password_file) !== null) return pauseMs;
    // A password such as a%41 may have been meant as typed, and only the camera knows.
    this.usesRawPassword = !this.usesRawPassword;
    return this.refusals === 1 ? 0 : pauseMs;
  }
}
