import type { CameraState } from '../mqtt/payloads.js';
import type { HealthState } from './payload.js';

export function allPaused(cameras: ReadonlyMap<string, { state: CameraState }>): boolean {
  return cameras.size > 0 && [...cameras.values()].every(({ state }) => state === 'paused');
}

export function healthState(cameras: CameraState[], findings: number, started: boolean): HealthState {
  const expected = cameras.filter((state) => state !== 'ended' && state !== 'paused');
  if (expected.includes('lost') && !expected.includes('streaming')) {
    return started || !expected.includes('connecting') ? 'failing' : 'starting';
  }
  if (!started) return 'starting';
  return findings > 0 ? 'degraded' : 'ok';
}
