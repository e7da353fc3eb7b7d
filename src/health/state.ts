import type { CameraState } from '../common/types/cameras.js';
import type { HealthState } from '../common/types/health.js';

export function healthState(cameras: CameraState[], findings: number, started: boolean): HealthState {
  const expected = cameras.filter((state) => state !== 'ended' && state !== 'paused');
  if (expected.includes('lost') && !expected.includes('streaming')) {
    return started || !expected.includes('connecting') ? 'failing' : 'starting';
  }
  if (!started) return 'starting';
  return findings > 0 ? 'degraded' : 'ok';
}
