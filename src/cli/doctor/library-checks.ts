import { existsSync } from 'node:fs';
import { firstLine, problemOf } from '../../common/errors.js';
import { NO_LOG } from '../../common/log/log.js';
import { BUILD_COMMAND } from '../../common/package.js';
import { outputTail } from '../../common/subprocess/programs.js';
import { WorkerDied, workerClient } from '../../common/subprocess/worker-client.js';
import { joinParts } from '../../common/text.js';
import type { CameraSettings } from '../../config/settings.js';
import { parseSource } from '../../config/source.js';
import { candidatesFor, imageRepeater } from '../../vision/capture/pipelines.js';
import { isImageFile } from '../../vision/images/image-file.js';
import { gpuModulePath } from '../../vision/networks/gpu-modules.js';
import { type CheckContext, fail, failWith, type Outcome, pass, skip, warn } from './check.js';
import type { Requests } from './worker.js';

/** Without a writable registry cache, GStreamer first loads every plugin, which is slow. */
export const PROBE_TIMEOUT_MS = 60_000;

const BUILD = `run ${BUILD_COMMAND}`;
const GPU_BACKENDS = ['tensorrt', 'torch'] as const;
const ALWAYS_NEEDED = ['appsrc', 'appsink', 'videoconvert', 'decodebin'];
/** What decodebin picks for the usual cameras and files. */
const CODECS = ['rtph264depay', 'rtph265depay', 'h264parse', 'h265parse', 'avdec_h264', 'avdec_h265', 'qtdemux'];
const NVIDIA_ELEMENTS = ['nvv4l2decoder', 'nvvidconv'];

/** Runs a request in the worker. If that crashes, the error quotes its last output. */
async function probe<Name extends keyof Requests>(
  name: Name,
  ...args: string[]
): Promise<Awaited<ReturnType<Requests[Name]>>> {
  const request = workerClient<Requests>('cli/doctor/worker.js', { stallMs: Infinity, deadlineMs: PROBE_TIMEOUT_MS });
  let output = '';
  const debug = (line: string): void => {
    output = outputTail(`${output}\n${line}`);
  };
  return request(name, args, { log: { ...NO_LOG, debug } }).catch((error) => {
    if (!(error instanceof WorkerDied)) throw error;
    throw new Error(`the process that loaded it ${error.outcome}${output && `: ${output}`}`);
  });
}

export async function checkLibraries(): Promise<Outcome> {
  let library = 'the native addon';
  try {
    await probe('addon');
    library = 'ONNX Runtime';
    const version = await probe('onnxruntime');
    return pass(`Node.js ${process.versions.node}, the native addon, ONNX Runtime ${version}`);
  } catch (error) {
    const problem = problemOf(error);
    return problem.code === 'internal'
      ? fail(`${library} does not load: ${firstLine(error)}`, BUILD)
      : failWith(problem, BUILD);
  }
}

/** Only a warning, as the CPU backend needs none of it. A model that does need it fails its own check. */
export async function checkGpuLibraries(context: CheckContext): Promise<Outcome> {
  const built = GPU_BACKENDS.filter((backend) => existsSync(gpuModulePath(backend)));
  if (built.length === 0) {
    if (context.platform.kind === 'none') return skip('no NVIDIA GPU');
    const install =
      context.platform.kind === 'jetson' ? 'run `sudo apt-get install nvidia-jetpack`' : 'install CUDA and TensorRT';
    return warn('no GPU backend is built, so models run on the CPU', `${install}, then ${BUILD}`);
  }
  const started: string[] = [];
  for (const backend of built) {
    try {
      started.push(`${backend} starts on ${await probe('gpu', gpuModulePath(backend))}`);
    } catch (error) {
      const fix = `check NVIDIA's driver and this user's groups; after an upgrade of JetPack or CUDA, ${BUILD}`;
      return warn(`${backend} does not start: ${firstLine(error)}`, fix);
    }
  }
  return pass(joinParts(...started));
}

/** The elements of each pipeline that can open the camera, without NVIDIA's elements where that is possible. */
function elementsByRoute(camera: CameraSettings): string[][] {
  const source = parseSource(camera.source);
  if (source.kind === 'file' && isImageFile(source.path)) return [imageRepeater(camera).map(({ factory }) => factory)];
  return candidatesFor(source, camera, () => false).map(({ pipeline }) =>
    pipeline.elements.map(({ factory }) => factory),
  );
}

export async function checkElements(context: CheckContext): Promise<Outcome> {
  const needs = [[ALWAYS_NEEDED], ...Object.values(context.settings.cameras).map(elementsByRoute)];
  const wanted = new Set([...needs.flat(2), ...CODECS, ...(context.platform.kind === 'jetson' ? NVIDIA_ELEMENTS : [])]);
  let missing: string[];
  try {
    missing = await probe('missingElements', ...wanted);
  } catch (error) {
    return failWith(problemOf(error), 'run `gst-inspect-1.0 --print-blacklist` to find the plug-in at fault');
  }
  if (missing.length === 0) return pass(`all ${wanted.size} elements are installed`);
  const fix = joinParts(
    missing.some((factory) => !factory.startsWith('nv')) && `${BUILD}, which installs the plug-ins`,
    missing.some((factory) => factory.startsWith('nv')) &&
      'run `sudo apt-get install nvidia-l4t-gstreamer` on a Jetson',
  );
  const isComplete = (route: string[]): boolean => route.every((factory) => !missing.includes(factory));
  return needs.every((routes) => routes.some(isComplete))
    ? warn(`missing, so some video is decoded slowly or not at all: ${missing.join(', ')}`, fix)
    : fail(`missing: ${missing.join(', ')}`, fix);
}
