import { UserError } from '../errors.js';
import type { ResetCountsReply } from '../mqtt/payloads.js';
import { refuseUnknownFields } from '../mqtt/request.js';
import type { Scenes } from '../scene/scenes.js';
import { chooseOneOrAll } from './choices.js';

function chosen(field: string, asked: unknown, names: string[]): string[] {
  if (asked !== undefined && names.length === 0) {
    throw new UserError('there is no line to reset; add one under cameras.NAME.lines');
  }
  return chooseOneOrAll(field, asked, names, 'to reset all');
}

/** The `reset_counts` command. `flush` says whether the change is on the disk. */
export async function resetCounts(
  request: Record<string, unknown>,
  scenes: Scenes,
  flush: () => Promise<boolean>,
): Promise<ResetCountsReply> {
  refuseUnknownFields(request, ['camera', 'line']);
  const linesOf = scenes.lines();
  const everyLine = chosen('camera', request.camera, [...linesOf.keys()]).flatMap((camera) =>
    (linesOf.get(camera) ?? []).map((line) => ({ camera, line })),
  );
  const names = chosen(
    'line',
    request.line,
    everyLine.map(({ line }) => line),
  );
  const reset = everyLine
    .filter(({ line }) => names.includes(line))
    .map(({ camera, line }) => ({ camera, line, ...scenes.reset(camera, line) }));
  return { reset, stored: await flush() };
}
