import { messageOf, UserError } from '../common/errors.js';
import { NO_LOG } from '../common/log/log.js';
import { packagePath } from '../common/package.js';
import type { ModelFile } from '../models/model-file.js';
import type { ModelSettings } from '../models/settings.js';
import { decodeTensor, dummyInput, encodeTensor } from '../models/tensor-values.js';
import { describeTensors, elementCount, isFloat, parseSize, type TensorInfo } from '../models/tensors.js';
import { loadAddon, type RawImage } from '../vision/addon.js';
import { framesOfFile } from '../vision/capture/file-frames.js';
import { capsFilter, element } from '../vision/capture/pipelines.js';
import { type Detector, type DetectorOptions, startDetector } from '../vision/detector/detector.js';
import { toBody } from '../vision/detector/results.js';
import { loadOnGpu } from '../vision/networks/gpu.js';
import type { Network } from '../vision/networks/network.js';
import { loadOnCpu } from '../vision/networks/onnxruntime.js';
import { readOnnxFacts } from './onnx-facts.js';
import { type Box, confidentBoxes, findMismatch, MIN_SCORE, type Output, type ValidationRun } from './validation.js';

// Runs an engine and its ONNX file on one picture. All of this belongs in a process that can be killed.

export interface CheckSubject {
  model: ModelFile;
  settings: ModelSettings;
}

export interface Verdict {
  /** Of the ONNX file as it is now. */
  sha256: string;
  fault: string | null;
  /** Set when the check proves less than it should. */
  caution: string | null;
}

interface Reference extends ValidationRun {
  inputs: Output[];
}

const MOST_BOXES = 1000;
const AS_BGR = [element('videoconvert'), capsFilter('video/x-raw,format=BGR')];

function start({ model, settings }: CheckSubject, network: Network): Promise<Detector> {
  // Without NMS, each box has its own twin on the other side, and not a neighbour that happened to win there.
  const everyBox = { classes: 'all', min_score: MIN_SCORE, nms_iou: 1, max_detections: MOST_BOXES } as const;
  const options: DetectorOptions = {
    addon: loadAddon(),
    model,
    settings: { ...settings, ...everyBox },
    log: NO_LOG,
    anyNetwork: true,
    onFailure(message) {
      throw new UserError('engine_failed', message);
    },
  };
  return startDetector(options, network);
}

export function checkImageFile({ check_image }: ModelSettings): string {
  return check_image === 'auto' ? packagePath('assets/check-photo.jpg') : check_image;
}

async function look(detector: Detector, settings: ModelSettings): Promise<{ boxes: Box[] | null; picture: RawImage }> {
  const file = checkImageFile(settings);
  try {
    for await (const { result, picture } of framesOfFile(detector, file, AS_BGR)) {
      const boxes = detector.model.family === null ? null : toBody(result, '', detector.labels).detections;
      return { boxes, picture: picture() };
    }
    throw new Error(`${file} holds no picture`);
  } catch (error) {
    throw new UserError('engine_failed', `model.check_image: ${messageOf(error)}`);
  }
}

/** For a network that is no detector: RGB from 0 to 1, stretched over the last two axes. */
function pictureAsInput(tensor: TensorInfo, { data, width, height }: RawImage): Uint8Array {
  if (!isFloat(tensor)) return dummyInput(tensor);
  const [rows = 1, columns = 1] = [tensor.shape.at(-2), tensor.shape.at(-1)];
  return encodeTensor(tensor, (index) => {
    const x = Math.floor(((index % columns) * width) / columns);
    const y = Math.floor(((Math.floor(index / columns) % rows) * height) / rows);
    const channel = Math.floor(index / columns / rows) % 3;
    return (data[3 * (y * width + x) + 2 - channel] ?? 0) / 255;
  });
}

function withValues(tensors: TensorInfo[], memory: Uint8Array[]): Output[] {
  return tensors.map((tensor, index) => ({
    ...tensor,
    values: decodeTensor(tensor, memory[index] ?? new Uint8Array()),
  }));
}

/** What the ONNX file takes and gives for the picture. Null where ONNX Runtime cannot load it. */
export async function referenceRun(subject: CheckSubject): Promise<Reference | null> {
  const { model, settings } = subject;
  const network = await loadOnCpu(loadAddon(), model.file, parseSize(settings.input_size), 1).catch(() => null);
  if (!network) return null;
  const { memory, inputs, outputs } = network;
  const detector = await start(subject, network);
  try {
    const { boxes, picture } = await look(detector, settings);
    if (!boxes) {
      for (const [index, tensor] of inputs.entries()) memory.inputs[index]?.set(pictureAsInput(tensor, picture));
      await detector.timeBare(1);
    }
    return { boxes, inputs: withValues(inputs, memory.inputs), outputs: withValues(outputs, memory.outputs) };
  } finally {
    detector.loop.stop();
  }
}

/** A bad picture or setting should show before a build of many minutes, and not after it. */
export async function rehearseCheck(subject: CheckSubject): Promise<void> {
  await referenceRun(subject);
}

/** Types can differ: TensorRT 8 narrows int64. */
function inputLike(tensor: TensorInfo, given: Output[]): Uint8Array {
  const values = given.find(({ name }) => name === tensor.name)?.values;
  if (values?.length === elementCount(tensor)) return encodeTensor(tensor, (index) => values[index] ?? 0);
  throw new UserError('engine_failed', `it takes ${describeTensors([tensor])} instead of ${describeTensors(given)}`);
}

function cautionFor(reference: Reference | null): string | null {
  if (!reference) return 'ONNX Runtime cannot load the model, so the engine was only checked to give finite outputs';
  return reference.boxes && confidentBoxes(reference.boxes).length === 0
    ? 'the model finds nothing in the check picture, which weakens the check; set model.check_image to a picture of its objects'
    : null;
}

export async function checkEngine(subject: CheckSubject & { engine: string }): Promise<Verdict> {
  const { model, settings, engine } = subject;
  const { sha256, quantised } = await readOnnxFacts(model.file, settings.input_size);
  const reference = await referenceRun(subject);
  const network = await loadOnGpu(loadAddon(), 'tensorrt', engine, parseSize(settings.input_size), model.file);
  const inputs = network.inputs.map((tensor) => (reference ? inputLike(tensor, reference.inputs) : dummyInput(tensor)));
  const outputs = withValues(network.outputs, network.runOnce(inputs));
  // The boxes come the way that the cameras' will, through the GPU's own pre-processing, graph and decoder.
  const seen = await start(subject, network).then(
    async (detector) => ({ boxes: (await look(detector, settings)).boxes, refusal: null }),
    // Wild outputs can be refused as early as the warm-up.
    (error) => ({ boxes: [], refusal: messageOf(error) }),
  );
  const fault = seen.refusal ?? findMismatch(reference, { outputs, boxes: seen.boxes }, quantised);
  return { sha256, fault, caution: cautionFor(reference) };
}

/** Proves that an engine loads and runs. */
export async function loadEngine({ engine, inputSize }: { engine: string; inputSize: string }): Promise<void> {
  const network = await loadOnGpu(loadAddon(), 'tensorrt', engine, parseSize(inputSize));
  network.runOnce(network.inputs.map(dummyInput));
}
