import { readdirSync, readFileSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { monotonicMs } from '../clock.js';
import { messageOf } from '../errors.js';
import type { Log } from '../log/log.js';
import type { Addon } from './addon.js';
import { Camera } from './camera.js';
import { type Detector, type EngineOffer, openDetector } from './detector.js';
import {
  type FromVision,
  HEARTBEAT_MS,
  NO_RESTRAINT,
  type Restraint,
  type VisionSetup,
  type WakeChoice,
} from './protocol.js';
import { toBody } from './results.js';
import { rememberedWake } from './wake-memory.js';

export interface HostOptions {
  addon: Addon;
  log: Log;
  send(message: FromVision): void;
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
  private detector: Detector | null = null;
  private readonly cameras = new Map<string, Camera>();
  private setup: VisionSetup | null = null;
  private wake: WakeChoice | null = null;
  private restraint = NO_RESTRAINT;
  private heartbeat: NodeJS.Timeout | undefined;

  constructor(private readonly options: HostOptions) {}

  async start(setup: VisionSetup): Promise<void> {
    const { addon, log, send, fail } = this.options;
    const { detector, wake } = await this.open(setup);
    this.setup = setup;
    this.announce(detector, wake);

    for (const [name, settings] of Object.entries(setup.cameras)) {
      const camera = new Camera({
        name,
        settings,
        addon,
        log,
        loop: detector.loop,
        onReport: (report) => send({ type: 'camera', camera: name, report }),
        gpuRole: () =>
          this.detector?.backend !== 'onnxruntime' ? 'serving' : setup.engine?.mayCome ? 'coming' : 'none',
        onZeroCopy: (status) => send({ type: 'zero_copy', camera: name, status }),
        onStuck: () => fail(`the pipeline of camera ${name} neither starts nor stops`),
      });
      detector.listeners.set(camera.id, (result) => {
        const { arrivalMs, triggers } = result;
        send({ type: 'result', body: toBody(result, name, detector.labels), arrivalMs, triggers });
      });
      this.cameras.set(name, camera);
      camera.start();
    }
    this.restrain(this.restraint);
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
    for (const camera of this.cameras.values()) camera.zeroCopy.onGpuRoleChanged();
    await old.release();
  }

  trigger(name: string, id: number): void {
    const camera = this.cameras.get(name);
    if (camera) this.detector?.loop.trigger(camera.id, id);
  }

  /** One that comes while the model loads is kept until the cameras start. */
  restrain(restraint: Restraint): void {
    this.restraint = restraint;
    const { detector, setup, wake } = this;
    if (!detector || !setup || !wake) return;
    detector.loop.setWakeMode(restraint.suspendWake ? 'off' : wake.mode);
    const intervalsMs = new Map(restraint.minIntervalsMs);
    for (const [name, { id }] of this.cameras) {
      const maxFps = setup.cameras[name]?.max_fps ?? 'all';
      detector.loop.setMinInterval(id, intervalsMs.get(name) ?? (maxFps === 'all' ? 0 : 1000 / maxFps));
    }
  }

  /** Closes the cameras properly: an RTSP camera has few sessions, and Argus does not forgive a client that vanishes. */
  async stop(): Promise<void> {
    clearInterval(this.heartbeat);
    await Promise.all([...this.cameras.values()].map((camera) => camera.stop()));
    this.detector?.loop.stop();
  }

  private async open(setup: VisionSetup): Promise<{ detector: Detector; wake: WakeChoice }> {
    const { addon, log, fail } = this.options;
    const { model, modelSettings: settings, engine } = setup;
    const detector = await openDetector({ addon, log, model, settings, engine, onFailure: fail });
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
    const { backend, device, model, frameMs } = detector;
    this.options.send({ type: 'ready', backend, device, model, wake, frameMs, threadIds: detectorThreadIds(detector) });
  }

  private beat({ loop }: Detector): void {
    const cameras = Object.fromEntries([...this.cameras].map(([name, { id }]) => [name, loop.counters(id)]));
    this.options.send({
      type: 'heartbeat',
      atMs: monotonicMs(),
      loop: loop.stats(),
      cameras,
      rssBytes: process.memoryUsage.rss(),
    });
  }
}
