import type { Scenes } from '../analytics/scenes.js';
import { UserError } from '../common/errors.js';
import type { ResetCountsReply } from '../common/types/commands.js';
import type { Store } from '../store/store.js';
import { chooseOneOrAll } from './request-fields.js';

function chooseToReset(field: string, value: unknown, names: string[]): string[] {
  if (value !== undefined && names.length === 0) {
    throw new UserError('bad_request', 'there is no line to reset', 'add one under cameras.NAME.lines');
  }
  return chooseOneOrAll(field, value, names, 'to reset all');
}

/** The `reset_counts` command. */
export async function resetCounts(
  request: Record<string, unknown>,
  scenes: Scenes,
  store: Pick<Store, 'opened' | 'flush'>,
): Promise<ResetCountsReply> {
  await store.opened;
  // The reply could not say what the totals were, and a restart would bring them back.
  if (!scenes.totalsKnown) {
    throw new UserError(
      'bad_request',
      'nothing was reset, as the stored totals cannot be read',
      'fix what the storage finding names',
    );
  }
  const linesOf = scenes.lines();
  const everyLine = chooseToReset('camera', request.camera, [...linesOf.keys()]).flatMap((camera) =>
    (linesOf.get(camera) ?? []).map((line) => ({ camera, line })),
  );
  const names = chooseToReset(
    'line',
    request.line,
    everyLine.map(({ line }) => line),
  );
  const reset = everyLine
    .filter(({ line }) => names.includes(line))
    .map(({ camera, line }) => ({ camera, line, ...scenes.reset(camera, line) }));
  return { reset, stored: await store.flush() };
}
