import type { Log } from '../common/log/log.js';
import { round } from '../common/statistics.js';
import type { BoardReading } from '../common/types/board.js';
import type { ThermalGuardHealth } from '../common/types/health.js';
import { isThrottled, ourThermal } from '../health/causes/heat.js';
import type { WatchedCameras } from '../health/watched-camera.js';
import { NO_RATE_LIMITS, type RateLimits } from '../vision/protocol.js';

export interface ThermalGuardOptions {
  enabled: boolean;
  cameras: WatchedCameras;
  log: Log;
  apply(restraint: RateLimits): void;
}

/** The share of its frames that each camera keeps. Step 0 is no restraint; every other suspends wake-ups. */
const SHARES = [1, 1, 0.75, 0.5, 0.25];
const HOT_HEADROOM_C = 5;
const COOL_HEADROOM_C = 10;
const FIRST_STEP_MS = 2500;
const NEXT_STEP_MS = 9500;
const RECOVERY_STEP_MS = 14_500;
/** A step that has brought this much is given more time. */
const RELIEF_C = 1;
const LOWEST_FPS = 1;
/** Each change of the limit upsets a camera's rhythm once. */
const SAME_RATE = 0.15;

type Climate = 'hot' | 'warm' | 'cool';

/** Gives up frames before the board gives up clocks, so that the frames that remain keep their latency. */
export class ThermalGuard {
  restraint = NO_RATE_LIMITS;
  private step = 0;
  private headroomC: number | null = null;
  /** The climate, with the time and the headroom at which it began or was last acted on. */
  private spell: { climate: Climate; atMs: number; headroomC: number | null } | null = null;
  /** Frames a second that the detector managed, where it was dropping the rest. */
  private readonly managedFps = new Map<string, number>();
  private dropped = new Map<string, number>();
  private enabled: boolean;

  constructor(private readonly options: ThermalGuardOptions) {
    this.enabled = options.enabled;
  }

  get active(): boolean {
    return this.step > 0;
  }

  setEnabled(enabled: boolean): void {
    this.enabled = enabled;
    if (enabled) return;
    this.step = 0;
    this.spell = null;
    this.restrain();
  }

  /** Says whether it took a step. */
  update(reading: BoardReading, detector: { onGpu: boolean; wakes: boolean }): boolean {
    this.headroomC = ourThermal(reading, detector.onGpu)?.tightest?.headroomC ?? null;
    if (!this.enabled) return false;
    if (!this.active) this.noteRates();
    const before = this.step;
    const direction = this.direction(reading.atMs, this.climate(isThrottled({ reading, onGpu: detector.onGpu })));
    this.step += direction;
    // With no wake-ups to suspend, that step would do nothing.
    if (this.step === 1 && !detector.wakes) this.step += direction;
    if (this.step !== before) this.tell(direction);
    this.restrain();
    return this.step !== before;
  }

  health(): ThermalGuardHealth {
    return {
      enabled: this.enabled,
      active: this.active,
      rate_pct: 100 * this.share,
      wake_suspended: this.restraint.suspendWake,
      headroom_c: this.headroomC,
    };
  }

  private get share(): number {
    return SHARES[this.step] ?? 1;
  }

  /** A board that cannot be read is not held back for ever. */
  private climate(throttled: boolean): Climate {
    const headroomC = this.headroomC ?? COOL_HEADROOM_C;
    if (throttled || headroomC <= HOT_HEADROOM_C) return 'hot';
    return headroomC < COOL_HEADROOM_C ? 'warm' : 'cool';
  }

  private direction(atMs: number, climate: Climate): number {
    const fresh = { climate, atMs, headroomC: this.headroomC };
    const spell = this.spell?.climate === climate ? this.spell : fresh;
    const hotMs = this.active ? NEXT_STEP_MS : FIRST_STEP_MS;
    const isDue = atMs - spell.atMs >= (climate === 'hot' ? hotMs : RECOVERY_STEP_MS);
    this.spell = isDue ? fresh : spell;
    if (!isDue || climate === 'warm') return 0;
    if (climate === 'cool') return this.active ? -1 : 0;
    const isCooling = this.active && (this.headroomC ?? 0) - (spell.headroomC ?? 0) >= RELIEF_C;
    return isCooling || this.step === SHARES.length - 1 ? 0 : 1;
  }

  /** A share of what an overloaded camera offers could still be more than the detector manages, and spare it nothing. */
  private noteRates(): void {
    const before = this.dropped;
    this.dropped = new Map();
    this.managedFps.clear();
    for (const [name, camera] of this.options.cameras) {
      const { fps, dropped } = camera.health();
      if (fps && dropped > (before.get(name) ?? dropped)) this.managedFps.set(name, fps);
      this.dropped.set(name, dropped);
    }
  }

  private intervalsMs(): RateLimits['minIntervalsMs'] {
    const earlier = new Map(this.restraint.minIntervalsMs);
    return [...this.options.cameras].flatMap(([name, camera]): RateLimits['minIntervalsMs'] => {
      const { mode, max_fps } = camera.settings;
      const [arrivalFps, lastMs] = [camera.arrivalFps(), earlier.get(name)];
      if (this.share === 1 || mode === 'trigger') return [];
      if (!arrivalFps) return lastMs === undefined ? [] : [[name, lastMs]];
      const freeFps = Math.min(
        arrivalFps,
        max_fps === 'all' ? arrivalFps : max_fps,
        this.managedFps.get(name) ?? arrivalFps,
      );
      const wantedMs = round(1000 / Math.max(freeFps * this.share, Math.min(freeFps, LOWEST_FPS)), 1);
      return [[name, lastMs !== undefined && Math.abs(wantedMs / lastMs - 1) < SAME_RATE ? lastMs : wantedMs]];
    });
  }

  private restrain(): void {
    const restraint = { suspendWake: this.active, minIntervalsMs: this.intervalsMs() };
    if (JSON.stringify(restraint) === JSON.stringify(this.restraint)) return;
    this.restraint = restraint;
    this.options.apply(restraint);
  }

  private tell(direction: number): void {
    const { log } = this.options;
    const state = this.active ? `no wake-ups, and ${100 * this.share}% of the frames` : 'back to full rate';
    if (direction > 0) log.warn(`thermal guard: the board is at or near its throttle point; ${state}`);
    else log.info(`thermal guard: the board has cooled; ${state}`);
  }
}
