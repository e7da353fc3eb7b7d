import { messageOf, UserError } from '../../common/errors.js';
import type { Log } from '../../common/log/log.js';
import type { Backend, ModelInfo } from '../../common/types/model.js';
import { type DetectorSetup, describeDetector, filterSpec, setUpDetector } from '../../models/detector-spec.js';
import { USE_ONNX_FIX } from '../../models/engine-file.js';
import { chooseBackend, hashModel, type ModelFile } from '../../models/model-file.js';
import { recognise, UnsupportedModel } from '../../models/recognise.js';
import type { ModelSettings } from '../../models/settings.js';
import { decodeTensor, dummyInput } from '../../models/tensor-values.js';
import { describeTensors, parseSize } from '../../models/tensors.js';
import type { Addon, Loop, NativeResult, RawImage } from '../addon.js';
import { type GpuNetwork, loadOnGpu } from '../networks/gpu.js';
import type { Network } from '../networks/network.js';
import { loadOnCpu } from '../networks/onnxruntime.js';

/** Whether an ONNX model runs from a TensorRT engine, and why. */
export interface EngineSource {
  file: string | null;
  reason: string;
  notes?: string[];
  precision?: string;
  /** There is none yet, but the daemon may hand one over later. */
  pending?: boolean;
}

export interface DetectorOptions {
  addon: Addon;
  model: ModelFile;
  settings: ModelSettings;
  engine?: EngineSource;
  log: Log;
  /** The frame loop has ended, and only a new process can be trusted with the device. */
  onFailure(message: string): void;
  /** Takes a network of no known family too, which then finds nothing. */
  anyNetwork?: boolean;
}

/** A model on its back end with the frame loop running, warmed up. Stopping the loop ends it. */
export interface Detector {
  addon: Addon;
  loop: Loop;
  backend: Backend;
  device: string;
  /** What else decides its speed on a GPU: the version of its library, and the precision of an engine built here. */
  runtime: string[];
  model: ModelInfo;
  labels: string[];
  /** What a frame took at the end of the warm-up. */
  frameMs: number;
  /** Where each camera's results go, by its id in the loop. */
  listeners: Map<number, (result: NativeResult) => void>;
  /** What the loop needs to keep other boxes. Null for a network that is no detector. */
  specFor(settings: ModelSettings): DetectorSetup['spec'] | null;
  timeBare(runs: number): Promise<number[]>;
  /** Frees the network's memory, once no loop uses it. */
  release(): Promise<void>;
}

const WARM_UP_MS = 200;
const MOST_WARM_UP_FRAMES = 30;

export function warmUpPicture(addon: Addon): RawImage {
  return addon.testSceneImage({ width: 1920, height: 1080 }, 1);
}

function planFor(options: DetectorOptions, network: Network): DetectorSetup | null {
  const { model, settings } = options;
  try {
    const contract = recognise(model.file, network, network.metadata, settings.family);
    return setUpDetector(model.file, contract, network.metadata, settings);
  } catch (error) {
    if (options.anyNetwork && error instanceof UnsupportedModel && settings.family === 'auto') return null;
    throw error;
  }
}

/** Runs frames through the whole loop, so that the first real one finds everything allocated, compiled and mapped. */
async function warmUp(addon: Addon, loop: Loop, log: Log): Promise<number> {
  const note = await loop.prepare();
  if (note) log.warn(note);
  const pictures = [warmUpPicture(addon)];
  const run = async (frames: number): Promise<number> => {
    const steps = [{ optimisation: 'graph', wake: 'off', frames } as const];
    const { samples } = await loop.replayGaps(pictures, { steps, gapMs: 0, busyGap: false });
    return Math.min(...samples.map((sample) => sample.totalMs));
  };
  return run(Math.min(MOST_WARM_UP_FRAMES, Math.ceil(WARM_UP_MS / (await run(1)))));
}

/** An engine that somebody else built has no ONNX file to agree with, but an overflow in FP16 often shows on any picture. */
function warnIfNotFinite(network: GpuNetwork, { model, log }: DetectorOptions): void {
  const outputs = network.runOnce(network.inputs.map(dummyInput));
  for (const [index, tensor] of network.outputs.entries()) {
    if (decodeTensor(tensor, outputs[index] ?? new Uint8Array()).every(Number.isFinite)) continue;
    log.warn(
      `model ${model.file} gives values that are not finite in ${tensor.name}, so it may find nothing; ${USE_ONNX_FIX}`,
    );
  }
}

async function loadNetwork(options: DetectorOptions, backend: Backend): Promise<Network> {
  const { addon, model, settings, engine } = options;
  const size = parseSize(settings.input_size);
  if (engine?.file) return loadOnGpu(addon, 'tensorrt', engine.file, size, model.file);
  if (backend === 'onnxruntime') return loadOnCpu(addon, model.file, size, settings.threads);
  const network = await loadOnGpu(addon, backend, model.file, size);
  if (backend === 'tensorrt') warnIfNotFinite(network, options);
  return network;
}

export async function openDetector(options: DetectorOptions): Promise<Detector> {
  const { addon, model, settings, engine, log } = options;
  const sha256 = await hashModel(model.file);
  const { backend, reason } = chooseBackend(model.file, settings.backend);
  // GStreamer's first start scans every plug-in. That can take long enough to pass for a hang once the model is up.
  addon.hasElement('decodebin');
  const network = await loadNetwork(options, backend);
  const plan = planFor(options, network);
  const detector = await startLoop(options, network, plan, sha256);

  const kind = plan ? describeDetector(plan) : describeTensors(network.inputs);
  log.info(
    `model ${model.name} (${kind}) runs on ${network.device} through ${network.backend}, because ${engine?.reason ?? reason}`,
  );
  for (const assumed of [...(plan?.warnings ?? []), ...(engine?.notes ?? [])]) log.warn(`${model.name}: ${assumed}`);
  const caution = network.metadata.get('steadyframe_note');
  if (caution) log.info(`${model.name}: ${caution}`);
  return detector;
}

/** For a network that the caller has loaded, and keeps a hand on. */
export function startDetector(options: DetectorOptions, network: Network): Promise<Detector> {
  return startLoop(options, network, planFor(options, network), '');
}

async function startLoop(
  options: DetectorOptions,
  network: Network,
  plan: DetectorSetup | null,
  sha256: string,
): Promise<Detector> {
  const { addon, model, log } = options;
  const listeners: Detector['listeners'] = new Map();
  const loop = network.createLoop({
    spec: plan?.spec ?? null,
    onFailure: options.onFailure,
    onResults() {
      for (const result of loop.drain()) listeners.get(result.camera)?.(result);
    },
  });
  const frameMs = await warmUp(addon, loop, log).catch((error) => {
    loop.stop();
    throw new UserError(
      'bad_model',
      `model ${model.file} loads but does not run on ${network.device}: ${messageOf(error)}`,
    );
  });

  return {
    addon,
    loop,
    backend: network.backend,
    device: network.device,
    runtime: [network.libraryVersion, options.engine?.precision].filter((part) => part !== undefined),
    model: {
      name: model.name,
      sha256,
      family: plan?.format.family.name ?? null,
      input_size: plan?.inputSize ?? null,
    },
    labels: plan?.labelOfId ?? [],
    frameMs,
    listeners,
    specFor: (settings) => plan && { ...plan.spec, ...filterSpec(settings, plan.format.family, plan.labelOfId) },
    timeBare: (runs) => network.timeBare(loop, runs),
    release: async () => network.release?.(),
  };
}
