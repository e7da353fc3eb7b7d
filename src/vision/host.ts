import { readdirSync, readFileSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { monotonicMs } from '../clock.js';
import { checkClassNames } from '../config/class-names.js';
import type { CameraSettings } from '../config/settings.js';
import { messageOf } from '../errors.js';
import type { Log } from '../log/log.js';
import { LEAST_WEAK_SCORE } from '../scene/tracking/scores.js';
import type { Addon } from './addon.js';
import { Camera } from './camera.js';
import { CameraSet } from './camera-set.js';
import { type Detector, type EngineOffer, openDetector } from './detector.js';
import {
  type FromVision,
  HEARTBEAT_MS,
  NO_RESTRAINT,
  type Restraint,
  type VisionSetup,
  type WakeChoice,
} from './protocol.js';
import { isCapped, splitAtScore, toBody, toDetections } from './results.js';
import { Stills } from './stills.js';
import { rememberedWake } from './wake-memory.js';

export interface HostOptions {
  addon: Addon;
  log: Log;
  send(message: FromVision): void;
  sendJpeg(id: number, jpeg: Buffer): void;
  /** Ends the process, so that the daemon starts another. */
  fail(message: string): void;
}

/** On a GPU a frame needs only the loop's thread. On the CPU it may need any that exists before the cameras do. */
function detectorThreadIds({ backend }: Detector): number[] {
  const isLoop = (id: string): boolean => {
    try {
      return readFileSync(`/proc/self/task/${id}/comm`, 'utf8') === 'frame-loop\n';
    } catch {
      // The thread has ended since it was listed.
      return false;
    }
  };
  return readdirSync('/proc/self/task')
    .filter((id) => backend === 'onnxruntime' || isLoop(id))
    .map(Number);
}

/** All that the vision process does: one detector, its cameras, and reports to the daemon. */
export class VisionHost {
  readonly stills: Stills;
  private detector: Detector | null = null;
  private setup: VisionSetup | null = null;
  private cameras: CameraSet | null = null;
  private wantedCameras: VisionSetup['cameras'] = {};
  private wake: WakeChoice | null = null;
  private restraint = NO_RESTRAINT;
  private heartbeat: NodeJS.Timeout | undefined;
  private onTakeOver = (): void => {};

  constructor(private readonly options: HostOptions) {
    this.stills = new Stills({ ...options, request: (name) => this.requestStill(name) });
  }

  async start(setup: VisionSetup): Promise<void> {
    this.wantedCameras = setup.cameras;
    const { detector, wake } = await this.open(setup);
    this.setup = { ...setup, standBy: false };
    this.announce(detector, wake);

    this.cameras = new CameraSet(
      detector,
      (name, settings) => this.createCamera(detector, name, settings, setup.modelSettings.min_score),
      () => this.restrain(this.restraint),
    );
    await this.cameras.configure(this.wantedCameras);
    this.beat(detector);
    this.heartbeat = setInterval(() => this.beat(detector), HEARTBEAT_MS);
  }

  /** Warms the engine up in a loop of its own while the CPU serves. The cameras' loop then takes it between two frames. */
  async adopt(engine: EngineOffer): Promise<void> {
    const { detector: old, setup } = this;
    if (!old || !setup) return;
    const next = await this.open({ ...setup, engine }).catch((error) =>
      this.options.send({ type: 'refused', message: messageOf(error) }),
    );
    if (!next) return;
    const { detector, wake } = next;
    if (detector.model.sha256 !== old.model.sha256 || !isDeepStrictEqual(detector.labels, old.labels)) {
      throw new Error('the model or its labels have changed since it started');
    }
    await old.loop.takeDetectorOf(detector.loop);
    detector.loop.stop();
    this.announce({ ...detector, loop: old.loop, listeners: old.listeners }, wake);
    this.restrain(this.restraint);
    for (const camera of this.cameras?.open.values() ?? []) camera.zeroCopy.onGpuRoleChanged();
    await old.release();
  }

  takeOver(): void {
    this.onTakeOver();
  }

  /** While the model loads, they are only noted. */
  async setCameras(cameras: VisionSetup['cameras'], reopened: string[]): Promise<void> {
    this.wantedCameras = cameras;
    await this.cameras?.configure(cameras, reopened);
  }

  trigger(name: string, id: number): void {
    const camera = this.cameras?.open.get(name);
    if (camera) this.detector?.loop.trigger(camera.id, id);
  }

  /** One that comes while the model loads is kept until the cameras start. */
  restrain(restraint: Restraint): void {
    this.restraint = restraint;
    const { detector, cameras, wake } = this;
    if (!detector || !cameras || !wake) return;
    detector.loop.setWakeMode(restraint.suspendWake ? 'off' : wake.mode);
    cameras.pace(new Map(restraint.minIntervalsMs));
  }

  /** Closes the cameras properly: an RTSP camera has few sessions, and Argus does not forgive a client that vanishes. */
  async stop(): Promise<void> {
    clearInterval(this.heartbeat);
    await this.setCameras({}, []);
    this.detector?.loop.stop();
  }

  private requestStill(name: string): void {
    const camera = this.cameras?.open.get(name);
    if (camera) this.detector?.loop.requestStill(camera.id);
  }

  private async open(setup: VisionSetup): Promise<{ detector: Detector; wake: WakeChoice }> {
    const { addon, log, fail } = this.options;
    const { model, modelSettings, engine } = setup;
    const settings = { ...modelSettings, min_score: Math.min(modelSettings.min_score, LEAST_WEAK_SCORE) };
    const detector = await openDetector({ addon, log, model, settings, engine, onFailure: fail });
    checkClassNames(setup.cameras, settings.classes, detector.labels);
    if (setup.standBy) {
      // The wake-up is chosen afterwards, as it cannot be measured on a device that is in use.
      await new Promise<void>((resolve) => {
        this.onTakeOver = resolve;
        this.options.send({ type: 'loaded' });
      });
    }
    const wake: WakeChoice =
      setup.wake === 'auto'
        ? await rememberedWake(detector, setup.stateDir, log)
        : { mode: setup.wake, chosen_by: 'config', measured_ms: null };
    return { detector, wake };
  }

  private announce(detector: Detector, wake: WakeChoice): void {
    this.detector = detector;
    this.wake = wake;
    this.options.log.info(`wake-up: ${wake.mode}, by ${wake.chosen_by}`);
    const { backend, device, model, labels, frameMs } = detector;
    const threadIds = detectorThreadIds(detector);
    this.options.send({ type: 'ready', backend, device, model, labels, wake, frameMs, threadIds });
  }

  private createCamera(detector: Detector, name: string, settings: CameraSettings, minScore: number): Camera {
    const { addon, log, send, fail } = this.options;
    send({ type: 'camera', camera: name, report: { state: 'connecting' } });
    const camera = new Camera({
      name,
      settings,
      addon,
      log,
      loop: detector.loop,
      onReport: (report) => send({ type: 'camera', camera: name, report }),
      gpuRole: () =>
        this.detector?.backend !== 'onnxruntime' ? 'serving' : this.setup?.engine?.mayCome ? 'coming' : 'none',
      onZeroCopy: (status) => send({ type: 'zero_copy', camera: name, status }),
      onStuck: () => fail(`the pipeline of camera ${name} neither starts nor stops`),
    });
    detector.listeners.set(camera.id, (result) => {
      const { arrivalMs, triggers, width, height } = result;
      const still = result.still && this.stills.accept(name, result.still);
      if (result.inferred === false) {
        if (still !== undefined) send({ type: 'bare_still', still, size: { width, height } });
        return;
      }
      const [boxes, weakBoxes] = splitAtScore(result.boxes, minScore);
      const body = toBody({ ...result, boxes }, name, detector.labels);
      const weak = settings.mode === 'trigger' ? [] : toDetections(weakBoxes, detector.labels);
      send({ type: 'result', body, weak, capped: isCapped(result, minScore), arrivalMs, triggers, still });
    });
    return camera;
  }

  private beat({ loop }: Detector): void {
    this.options.send({
      type: 'heartbeat',
      atMs: monotonicMs(),
      loop: loop.stats(),
      cameras: this.cameras?.counters() ?? {},
      rssBytes: process.memoryUsage.rss(),
    });
  }
}
