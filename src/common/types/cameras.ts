export const CAMERA_STATES = ['connecting', 'streaming', 'lost', 'paused', 'ended'] as const;

export type CameraState = (typeof CAMERA_STATES)[number];

export interface ZeroCopyStatus {
  /** `pending` waits for a first frame, and `ready` for the GPU to take over. `failed` is final. */
  state: 'pending' | 'ready' | 'on' | 'off' | 'failed';
  /** Why frames are copied, if they are. */
  reason: string | null;
}

export function allPaused(cameras: ReadonlyMap<string, { state: CameraState }>): boolean {
  return cameras.size > 0 && [...cameras.values()].every(({ state }) => state === 'paused');
}
