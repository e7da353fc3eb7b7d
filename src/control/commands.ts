import type { Scenes } from '../analytics/scenes.js';
import type { Bus } from '../common/bus.js';
import type { CommandHandler, CommandTransport, SnapshotReply } from '../common/types/commands.js';
import { MAX_FRAME_SIDE, MIN_SNAPSHOT_WIDTH } from '../config/settings.js';
import type { HealthReporter } from '../health/reporter.js';
import type { Store } from '../store/store.js';
import type { VisionClient } from '../vision/client/vision-client.js';
import type { PauseCommands } from './pause.js';
import { chooseOne, invalidField, requireBoolean } from './request-fields.js';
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
  const annotated = request.annotated !== undefined && requireBoolean('annotated', request.annotated);
  const { max_width = MAX_FRAME_SIDE } = request;
  if (typeof max_width !== 'number' || !Number.isInteger(max_width) || max_width < MIN_SNAPSHOT_WIDTH) {
    throw invalidField('max_width', `a whole number of pixels from ${MIN_SNAPSHOT_WIDTH} up, without quotes`);
  }
  const { jpeg, width, height, body } = await transport.sendSnapshot(camera, { annotated, maxWidth: max_width });
  return { camera, annotated, width, height, bytes: jpeg.length, result: body };
}

/** Every command that the daemon obeys, by name. */
export function createCommands(options: CommandsOptions): Record<string, CommandHandler> {
  const { bus, vision, scenes, store, health, pauses } = options;
  const triggers = new Triggers(vision, bus);
  return {
    trigger: { fields: ['camera'], run: (request) => triggers.handle(request) },
    snapshot: {
      fields: ['camera', 'annotated', 'max_width'],
      run: (request, transport) => snapshot(request, transport, [...vision.cameras.records.keys()]),
    },
    pause: { fields: ['camera'], run: (request) => pauses.set(request, true) },
    resume: { fields: ['camera'], run: (request) => pauses.set(request, false) },
    // For senders such as Home Assistant's switch, which has one topic for both positions.
    set_paused: {
      fields: ['camera', 'paused'],
      run: (request) => pauses.set(request, requireBoolean('paused', request.paused)),
    },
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
