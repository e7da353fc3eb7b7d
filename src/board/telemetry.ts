import type { Log } from '../common/log/log.js';
import type { Sysfs } from '../common/sysfs.js';
import { type BoardReading, type Clock, unknownBoard } from '../common/types/board.js';
import type { FeedOptions } from './feed.js';

export type PlatformReading = Pick<
  BoardReading,
  'board' | 'clocks' | 'thermal' | 'overCurrentCounts' | 'gpuClockReasons' | 'gpuProcesses'
>;

/** What one kind of platform adds to a reading. */
export interface Telemetry {
  start(): void;
  read(): Promise<PlatformReading>;
  stop(): Promise<void>;
}

export interface TelemetryOptions {
  sysfs: Sysfs;
  env: NodeJS.ProcessEnv;
  log: Log;
  intervalMs: number;
}

/** How long a feed's last line counts as the present. */
export function sampleLifeMs({ intervalMs }: TelemetryOptions): number {
  return Math.max(1000, 3 * intervalMs);
}

export function feedDefaults({ env, log, intervalMs }: TelemetryOptions): Omit<FeedOptions, 'command' | 'onLine'> {
  return {
    env,
    firstRetryMs: intervalMs,
    silenceMs: Math.max(2000, 5 * intervalMs),
    onFailure: (cause) =>
      log.warn(`${cause}; its readings are missing until it can be restarted, and detection continues`),
  };
}

export function unknownPlatformReading(): PlatformReading {
  const clock = (): Clock => ({ mhz: null, minMhz: null, maxMhz: null, ceilingAtLockMhz: null });
  return {
    board: unknownBoard(),
    clocks: {
      locked: null,
      unlocked: [],
      held: false,
      lockFailure: null,
      powerMode: null,
      unmetPowerMode: null,
      gpuRailGating: null,
      cpu: clock(),
      gpu: clock(),
      emc: clock(),
    },
    thermal: { throttled: null, activeCoolers: [], zones: [], tightest: null },
    overCurrentCounts: null,
    gpuClockReasons: null,
    gpuProcesses: null,
  };
}
