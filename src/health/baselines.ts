import { type Baseline, BaselineLearner, type BaselineSample } from './baseline.js';

/** The stored record of one setup: a baseline for each power mode that it has run in. */
interface BaselineRecord {
  format: typeof FORMAT;
  modes: ModeBaseline[];
}

interface ModeBaseline {
  powerMode: string | null;
  baseline: Baseline;
}

export interface BaselineStore {
  get(key: string): unknown;
  set(key: string, record: BaselineRecord): void;
}

const FORMAT = 1;
/** Keeps a record within the store's limit on size. */
const MAX_MODES = 8;

interface CameraBaselines {
  key: string;
  learner: BaselineLearner;
  otherModes: ModeBaseline[];
}

/** A baseline can always be measured again, so a record of another format is ignored. */
function modesIn(stored: unknown): ModeBaseline[] {
  const record = stored as Partial<BaselineRecord> | null | undefined;
  return record?.format === FORMAT ? (record.modes ?? []) : [];
}

/** The baselines of the cameras that are streaming, kept in the store. */
export class Baselines {
  private cameras = new Map<string, CameraBaselines>();
  private powerMode: string | null = null;

  constructor(private readonly store: BaselineStore) {}

  /** Loads the baselines for these cameras' keys. Returns whether a key or the power mode has changed. */
  select(keys: Map<string, string>, powerMode: string | null): boolean {
    const before = this.cameras;
    const sameMode = powerMode === this.powerMode;
    this.powerMode = powerMode;
    this.cameras = new Map(
      [...keys].map(([camera, key]) => {
        const known = before.get(camera);
        return [camera, sameMode && known?.key === key ? known : this.load(key)];
      }),
    );
    return before.size !== keys.size || [...this.cameras].some(([camera, entry]) => before.get(camera) !== entry);
  }

  of(camera: string): Baseline | null {
    return this.cameras.get(camera)?.learner.best ?? null;
  }

  all(): Baseline[] {
    return [...this.cameras.values()].flatMap(({ learner }) => learner.best ?? []);
  }

  /** Pairs each camera's current baseline with each that it has had in another power mode. */
  otherModeBaselines(): { current: Baseline; other: ModeBaseline }[] {
    return [...this.cameras.values()].flatMap(({ learner: { best: current }, otherModes }) =>
      current ? otherModes.map((other) => ({ current, other })) : [],
    );
  }

  learn(camera: string, sample: BaselineSample): void {
    const entry = this.cameras.get(camera);
    if (entry?.learner.add(sample)) this.save(entry);
  }

  /** Deletes the current setup's baselines, for every power mode. */
  reset(): void {
    for (const entry of this.cameras.values()) {
      entry.learner = new BaselineLearner(null);
      entry.otherModes = [];
      this.save(entry);
    }
  }

  private load(key: string): CameraBaselines {
    const modes = modesIn(this.store.get(key));
    const current = modes.find(({ powerMode }) => powerMode === this.powerMode);
    return {
      key,
      learner: new BaselineLearner(current?.baseline ?? null),
      otherModes: modes.filter((mode) => mode !== current),
    };
  }

  private save({ key, learner: { best }, otherModes }: CameraBaselines): void {
    const current = best ? [{ powerMode: this.powerMode, baseline: best }] : [];
    this.store.set(key, { format: FORMAT, modes: [...otherModes, ...current].slice(-MAX_MODES) });
  }
}
