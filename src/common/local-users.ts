import { readFile } from 'node:fs/promises';
import { isIPv4, type Socket } from 'node:net';
import { runProgram } from './subprocess/programs.js';
import { monotonicMs } from './time.js';

/** The service's group and the administrator groups. */
const TRUSTED_GROUPS = ['steadyframe', 'sudo', 'admin', 'wheel'];
const GROUP_CACHE_MS = 2000;
/** The kernel returns its socket table in chunks, and can skip a row when sockets close between two chunks. */
const MAX_TABLE_READS = 3;

type Endpoints = Pick<Socket, 'localAddress' | 'localPort' | 'remoteAddress' | 'remotePort'>;

const hex = (value: number, digits: number): string => value.toString(16).toUpperCase().padStart(digits, '0');

/** An address and port in the little-endian format of /proc/net/`table`. Null if that table cannot list them. */
function endpointIn(table: string, address = '', port = 0): string | null {
  if (address === '::1') return table === 'tcp6' ? `${'01000000'.padStart(32, '0')}:${hex(port, 4)}` : null;
  if (!isIPv4(address)) return null;
  const word = hex(Buffer.from(address.split('.').map(Number)).readUInt32LE(), 8);
  // Some programs, Java's among them, reach an IPv4 address through an IPv6 socket.
  return `${table === 'tcp6' ? '0000000000000000FFFF0000' : ''}${word}:${hex(port, 4)}`;
}

/** The user who owns the other end of a connection on loopback, or null if that end is closed or not on this machine. */
export async function peerUid({
  localAddress,
  localPort,
  remoteAddress,
  remotePort,
}: Endpoints): Promise<number | null> {
  for (let reads = 0; reads < MAX_TABLE_READS; reads++) {
    for (const table of ['tcp', 'tcp6']) {
      const [peer, own] = [endpointIn(table, remoteAddress, remotePort), endpointIn(table, localAddress, localPort)];
      if (!peer || !own) continue;
      const rows = await readFile(`/proc/net/${table}`, 'latin1').catch(() => '');
      const [, uid, inode] = new RegExp(`: ${peer} ${own}(?: +\\S+){4} +(\\d+) +\\d+ +(\\d+)`).exec(rows) ?? [];
      // A socket that its program has closed has no inode, and is listed as root's.
      if (uid !== undefined) return inode === '0' ? null : Number(uid);
    }
  }
  return null;
}

/** Decides which local connections may see camera images: those of root, this process's user and the trusted groups. */
export class LocalUsers {
  private readonly owners = new WeakMap<Endpoints, Promise<number | null>>();
  private readonly memberships = new Map<number, Promise<boolean>>();
  private cachedAtMs = 0;

  async isTrusted(socket: Endpoints): Promise<boolean> {
    const owner = this.owners.get(socket) ?? peerUid(socket);
    this.owners.set(socket, owner);
    const uid = await owner;
    return uid !== null && (uid === 0 || uid === process.geteuid?.() || this.isMember(uid));
  }

  /** `id` also knows users that come from a directory server, which /etc/group does not. */
  private isMember(uid: number): Promise<boolean> {
    if (monotonicMs() - this.cachedAtMs > GROUP_CACHE_MS) {
      this.memberships.clear();
      this.cachedAtMs = monotonicMs();
    }
    const membership =
      this.memberships.get(uid) ??
      runProgram(['id', '--groups', '--name', '--zero', String(uid)], { PATH: '/usr/bin:/bin' }).then(({ output }) =>
        output.split('\0').some((group) => TRUSTED_GROUPS.includes(group)),
      );
    this.memberships.set(uid, membership);
    return membership;
  }
}
