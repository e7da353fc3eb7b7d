import type { ErrorCode } from '../common/errors.js';
import type { Change } from './changes.js';
import type { Restarts } from './fields.js';

/** After a failure, all is as it was before. */
export type ReloadOutcome = { ok: true; changes: Change[] } | { ok: false; faults: string[]; code: ErrorCode };

export interface OutcomeLine {
  level: 'info' | 'warn';
  text: string;
}

const CONSEQUENCES: Record<Restarts, string> = {
  nothing: '',
  camera: '; the camera is reopened',
  vision: '; the model was loaded anew',
  connection: '; connecting to the broker anew',
  daemon: ', but keeps its old value until a restart: sudo systemctl restart steadyframe',
  clocks: ', but the lock follows only after: sudo systemctl restart steadyframe-clocks',
};

/** Names keys, and never their values. */
export function describeChanges(changes: Change[]): OutcomeLine[] {
  if (changes.length === 0) return [{ level: 'info', text: 'nothing has changed' }];
  return changes.map(({ path, kind, restarts }) => ({
    level: restarts === 'daemon' || restarts === 'clocks' ? 'warn' : 'info',
    text: `${path.join('.')} was ${kind}${path.length === 2 && kind !== 'changed' ? '' : CONSEQUENCES[restarts]}`,
  }));
}
