import { UserError } from '../errors.js';
import type { PauseReply } from '../mqtt/payloads.js';
import { refuseUnknownFields } from '../mqtt/request.js';
import type { Cameras } from './cameras.js';
import { chooseOneOrAll } from './choices.js';

/** The `pause` and `resume` commands. `onChange` is called once, and only if a camera's state changed. */
export async function setPaused(
  request: Record<string, unknown>,
  paused: boolean,
  cameras: Cameras,
  onChange: () => void,
): Promise<PauseReply> {
  // A misspelt "camera" must not pause them all.
  refuseUnknownFields(request, ['camera']);
  const names = [...cameras.records.keys()];
  const changed = chooseOneOrAll('camera', request.camera, names).filter((name) => cameras.setPaused(name, paused));
  if (changed.length > 0) onChange();
  return { changed, paused: names.filter((name) => cameras.records.get(name)?.state === 'paused') };
}

/** The `set_paused` command, for senders such as Home Assistant's switch, which has one topic for both positions. */
export async function setPausedAsAsked(
  { paused, ...request }: Record<string, unknown>,
  cameras: Cameras,
  onChange: () => void,
): Promise<PauseReply> {
  if (typeof paused !== 'boolean') throw new UserError('set "paused" to true or false, without quotes');
  return setPaused(request, paused, cameras, onChange);
}
