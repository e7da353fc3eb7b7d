import { checkClassNames, namesClasses } from '../config/class-names.js';
import type { Settings } from '../config/settings.js';
import { locateModel } from '../models/catalogue.js';
import { knownLabels } from '../models/known-labels.js';
import { Supervisor, type SupervisorOptions } from '../vision/client/supervisor.js';
import type { FromVision, VisionSetup } from '../vision/protocol.js';
import { EngineSelector } from './engine-selector.js';

export interface ModelManagerOptions extends Omit<SupervisorOptions, 'setup' | 'checkLabels'> {
  settings(): Settings;
  cameras(): VisionSetup['cameras'];
  /** No camera is opened before it resolves. */
  pausesKnown: Promise<void>;
}

/** The model in force: the vision process that runs it and the keeper of its engine, which are replaced together. */
export class ModelManager {
  readonly supervisor: Supervisor;
  private keeper: EngineSelector;
  private loadedLabels: string[] | null = null;

  constructor(private readonly options: ModelManagerOptions) {
    this.keeper = this.createKeeper();
    this.supervisor = new Supervisor({
      ...options,
      setup: (signal) => this.setup(options.settings, this.keeper, signal),
      checkLabels: (labels) => checkClassNames(options.settings(), labels),
      onMessage: (message) => this.onMessage(message),
    });
  }

  get engine(): Pick<EngineSelector, 'health' | 'fallback'> {
    return this.keeper;
  }

  /** Null until a model has loaded. */
  get labels(): string[] | null {
    return this.loadedLabels;
  }

  /** For settings that keep the model. If its labels cannot be known yet, they are checked when it loads. */
  async checkClasses(settings: Settings): Promise<void> {
    if (!namesClasses(settings)) return;
    const labels = this.loadedLabels ?? (await knownLabels(settings.model, settings.state_dir));
    if (labels) checkClassNames(settings, labels);
  }

  start(): void {
    this.supervisor.start();
  }

  async stop(): Promise<void> {
    await Promise.all([this.supervisor.stop(), this.keeper.stop()]);
  }

  /** The new model has a keeper of its own, so that one which is refused leaves the present engine and its build alone. */
  async replace(settings: Settings, stop: AbortSignal, onLoaded: () => void): Promise<void> {
    const keeper = this.createKeeper();
    let spare = keeper;
    const abandon = (): void => void spare.stop();
    stop.addEventListener('abort', abandon);
    try {
      await this.supervisor.replace(await this.setup(() => settings, keeper, stop), stop, {
        checkLabels: (labels) => checkClassNames(settings, labels),
        onLoaded: () => {
          [spare, this.keeper] = [this.keeper, keeper];
          onLoaded();
        },
      });
    } finally {
      stop.removeEventListener('abort', abandon);
      await spare.stop();
    }
  }

  private createKeeper(): EngineSelector {
    const keeper: EngineSelector = new EngineSelector({
      log: this.options.log,
      adopt: (engine) => keeper === this.keeper && this.supervisor.send({ type: 'adopt', engine }),
      onFatal: (error) => keeper === this.keeper && this.supervisor.abandon(error),
    });
    return keeper;
  }

  private async setup(current: () => Settings, keeper: EngineSelector, signal: AbortSignal): Promise<VisionSetup> {
    const settings = current();
    const model = await locateModel(settings.model.path, settings.state_dir, this.options.log, signal);
    const engine = await keeper.offer(model, settings, signal);
    await this.options.pausesKnown;
    return {
      model,
      // A reload may have changed the thresholds during a download.
      modelSettings: current().model,
      engine,
      cameras: this.options.cameras(),
      wake: settings.latency.wake,
      stateDir: settings.state_dir,
    };
  }

  private onMessage(message: FromVision): void {
    if (message.type === 'ready') {
      this.loadedLabels = message.labels;
      this.keeper.onReady(message.backend);
    }
    if (message.type === 'refused') this.keeper.onRefused(message.message);
    this.options.onMessage(message);
  }
}
