import type { Scenes } from '../analytics/scenes.js';
import type { Bus } from '../common/bus.js';
import { UserError } from '../common/errors.js';
import type { CommandHandler, CommandTransport, SnapshotReply } from '../common/types/commands.js';
import { MAX_FRAME_SIDE, MIN_SNAPSHOT_WIDTH } from '../config/settings.js';
import type { HealthReporter } from '../health/reporter.js';
import type { Store } from '../store/store.js';
import type { VisionClient } from '../vision/client/vision-client.js';
import { chooseOne } from './choices.js';
import type { PauseCommands } from './pause.js';
import { resetCounts } from './reset-counts.js';
import { Triggers } from './trigger.js';

export interface CommandsOptions {
  bus: Bus;
  vision: VisionClient;
  scenes: Scenes;
  store: Store;
  health: HealthReporter;
  pauses: PauseCommands;
}

async function snapshot(
  request: Record<string, unknown>,
  transport: CommandTransport,
  cameras: string[],
): Promise<SnapshotReply> {
  const camera = chooseOne('camera', request.camera, cameras);
  const { annotated = false, max_width = MAX_FRAME_SIDE } = request;
  if (typeof annotated !== 'boolean')
    throw new UserError('bad_request', 'set "annotated" to true or false, without quotes');
  if (typeof max_width !== 'number' || !Number.isInteger(max_width) || max_width < MIN_SNAPSHOT_WIDTH) {
    throw new UserError(
      'bad_request',
      `set "max_width" to a whole number of pixels from ${MIN_SNAPSHOT_WIDTH} up, without quotes`,
    );
  }
  const { jpeg, width, height, body } = await transport.sendSnapshot(camera, { annotated, maxWidth: max_width });
  return { camera, annotated, width, height, bytes: jpeg.length, result: body };
}

/** Every command that the daemon obeys, by name. */
export function createCommands({
  bus,
  vision,
  scenes,
  store,
  health,
  pauses,
}: CommandsOptions): Record<string, CommandHandler> {
  const triggers = new Triggers(vision, bus);
  return {
    trigger: { fields: ['camera'], run: (request) => triggers.handle(request) },
    snapshot: {
      fields: ['camera', 'annotated', 'max_width'],
      run: (request, transport) => snapshot(request, transport, [...vision.cameras.records.keys()]),
    },
    pause: { fields: ['camera'], run: (request) => pauses.set(request, true) },
    resume: { fields: ['camera'], run: (request) => pauses.set(request, false) },
    set_paused: { fields: ['camera', 'paused'], run: (request) => pauses.setAsAsked(request) },
    reset_counts: { fields: ['camera', 'line'], run: (request) => resetCounts(request, scenes, store) },
    reset_baseline: {
      fields: [],
      async run() {
        health.resetBaselines();
        return {};
      },
    },
  };
}
