import { type Baseline, BaselineLearner, type BaselineSample } from './baseline.js';

/** What is stored for one set-up: a baseline for each power mode that it has run in. */
export interface BaselineRecord {
  format: typeof FORMAT;
  modes: ModeBaseline[];
}

export interface ModeBaseline {
  powerMode: string | null;
  baseline: Baseline;
}

export interface BaselineStore {
  get(key: string): unknown;
  set(key: string, record: BaselineRecord): void;
}

const FORMAT = 1;
/** Keeps a record within the store's limit on size. */
const MOST_MODES = 8;

interface InUse {
  key: string;
  learner: BaselineLearner;
  otherModes: ModeBaseline[];
}

/** A baseline can always be taken again, so a record of another format is passed over. */
function modesIn(stored: unknown): ModeBaseline[] {
  const record = stored as Partial<BaselineRecord> | null | undefined;
  return record?.format === FORMAT ? (record.modes ?? []) : [];
}

/** The baselines of the cameras that are streaming, kept in the store. */
export class Baselines {
  private cameras = new Map<string, InUse>();
  private powerMode: string | null = null;

  constructor(private readonly store: BaselineStore) {}

  /** Says whether a camera's set-up or the power mode is another than before. */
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
    return before.size !== keys.size || [...this.cameras].some(([camera, inUse]) => before.get(camera) !== inUse);
  }

  of(camera: string): Baseline | null {
    return this.cameras.get(camera)?.learner.best ?? null;
  }

  all(): Baseline[] {
    return [...this.cameras.values()].flatMap(({ learner }) => learner.best ?? []);
  }

  /** Each camera's baseline beside those that it has had in other power modes. */
  acrossModes(): { here: Baseline; elsewhere: ModeBaseline }[] {
    return [...this.cameras.values()].flatMap(({ learner: { best: here }, otherModes }) =>
      here ? otherModes.map((elsewhere) => ({ here, elsewhere })) : [],
    );
  }

  learn(camera: string, sample: BaselineSample): void {
    const inUse = this.cameras.get(camera);
    if (inUse?.learner.add(sample)) this.save(inUse);
  }

  /** Forgets the present set-up's baselines, in every power mode. */
  reset(): void {
    for (const inUse of this.cameras.values()) {
      inUse.learner = new BaselineLearner(null);
      inUse.otherModes = [];
      this.save(inUse);
    }
  }

  private load(key: string): InUse {
    const modes = modesIn(this.store.get(key));
    const here = modes.find(({ powerMode }) => powerMode === this.powerMode);
    return {
      key,
      learner: new BaselineLearner(here?.baseline ?? null),
      otherModes: modes.filter((mode) => mode !== here),
    };
  }

  private save({ key, learner: { best }, otherModes }: InUse): void {
    const here = best ? [{ powerMode: this.powerMode, baseline: best }] : [];
    this.store.set(key, { format: FORMAT, modes: [...otherModes, ...here].slice(-MOST_MODES) });
  }
}
