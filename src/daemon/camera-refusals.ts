import { UserError } from '../errors.js';
import type { CameraState } from '../mqtt/payloads.js';

/** Why a camera gives no frame. */
export function notStreaming(camera: string, state: CameraState | 'removed'): UserError {
  return new UserError(`camera ${camera} is ${state}${state === 'paused' ? '; send the resume command first' : ''}`);
}

/** It never quotes what was asked for, which may be anything. */
export function noSuchCamera(names: Iterable<string>, otherwise = ''): UserError {
  return new UserError(`set "camera" to one of ${[...names].join(', ')}${otherwise}`);
}
