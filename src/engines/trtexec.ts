import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { type ChildOptions, runChild } from '../common/subprocess/child.js';
import type { HangLimits } from '../common/subprocess/hang-detector.js';
import { describeExit, findProgram, runProgram } from '../common/subprocess/programs.js';
import { describeDuration } from '../common/time.js';
import type { Precision } from '../common/types/model.js';
import type { GpuIdentity } from '../vision/addon.js';
import { versionOf } from './build-options.js';
import { type EngineError, permanentError, transientError } from './failure.js';

export interface TrtexecJob {
  gpu: GpuIdentity;
  onnx: string;
  engine: string;
  timings: string;
  precision: Precision;
  shapes: string;
  /** Limits the scratch memory of the kernels that it tries, which by default is all that the GPU has. */
  frugal: boolean;
}

export interface TrtexecFault {
  kind: 'memory' | 'timings' | 'other';
  error: EngineError;
}

/** A large model takes a small board most of an hour. It prints nothing meanwhile, but it does work. */
const BUILD_LIMITS: HangLimits = { stallMs: 300_000, deadlineMs: 3 * 3_600_000 };
const FRUGAL_WORKSPACE_MIB = 256;
const BAD_TIMINGS = /TimingCache (creation )?failed/;
const MOST_ERRORS = 100;
const QUOTED_ERRORS = 3;

const PRECISION_FLAGS: Record<Precision, string[]> = {
  fp16: ['--fp16'],
  fp32: ['--noTF32'],
  // Q/DQ nodes need --int8, and with them trtexec makes up no ranges of its own.
  int8: ['--int8', '--fp16'],
  'int8+fp32': ['--int8', '--noTF32'],
  file: [],
};

/** Its first line has 8502 for 8.5.2, and 100300 for 10.3.0. */
function versionInBanner(output: string): string | null {
  const [, major, minor] = /\[TensorRT v(?:(\d)(\d)\d\d|(\d\d)(\d\d)\d\d)\]/.exec(output)?.filter(Boolean) ?? [];
  return major ? `${major}.${Number(minor)}` : null;
}

/** The trtexec of the TensorRT that will load the engine. JetPack leaves it off the PATH. */
export async function findTrtexec(gpu: GpuIdentity, root: string, env: NodeJS.ProcessEnv): Promise<string> {
  const { major, minor } = versionOf(gpu);
  const paths = [env.PATH, env.TENSORRT_ROOT && join(env.TENSORRT_ROOT, 'bin'), join(root, 'usr/src/tensorrt/bin')];
  const unfit: string[] = [];
  for (const program of new Set(paths.map((PATH) => findProgram('trtexec', { PATH })))) {
    if (!program) continue;
    const { output, failure } = await runProgram([program, '--help'], env);
    const version = versionInBanner(output);
    if (version === `${major}.${minor}`) return program;
    unfit.push(version ? `${program} belongs to TensorRT ${version}` : `${program} ${failure ?? 'names no version'}`);
  }
  throw transientError(
    unfit.length === 0
      ? 'trtexec, which builds engines, is neither on the PATH nor in /usr/src/tensorrt/bin'
      : `${unfit.join(' and ')}, but the library is TensorRT ${gpu.libraryVersion}`,
    'run `sudo apt-get install libnvinfer-bin`',
  );
}

function trtexecFlags({ gpu, onnx, engine, timings, precision, shapes, frugal }: TrtexecJob): string[] {
  const { major, minor } = versionOf(gpu);
  return [
    `--onnx=${onnx}`,
    `--saveEngine=${engine}`,
    `--timingCacheFile=${timings}`,
    major === 8 && minor < 6 ? '--buildOnly' : '--skipInference',
    ...PRECISION_FLAGS[precision],
    // Alone, it sets the least and the most too. It is refused for a file whose shapes are fixed.
    ...(shapes ? [`--optShapes=${shapes}`] : []),
    // A bare number is MiB in every version; the units of 10 are not those of 8.
    ...(frugal ? [`--memPoolSize=workspace:${FRUGAL_WORKSPACE_MIB}`] : []),
  ];
}

export function outOfMemory(what: string, evidence: string): EngineError {
  return transientError(
    `${what} ran out of memory (${evidence})`,
    'stop the desktop and other programs, add swap, or use a smaller model or input size',
  );
}

/** What a line of its output says went wrong, if anything. */
export function parseErrorLine(line: string): string | undefined {
  return /\[[EF]\] (?:\[TRT\] )?(.*\S)/.exec(line)?.[1] ?? /what\(\): +(.*)|(Cuda failure.*)/.exec(line)?.[0];
}

/** `errors` are its lines marked [E] or [F]; the first say why, and the last only that it gave up. */
function explain(errors: string[], exit: string, killed: boolean): TrtexecFault {
  const find = (pattern: RegExp): string | undefined => errors.find((line) => pattern.test(line));
  const said = errors.slice(0, QUOTED_ERRORS).join(' ').slice(0, 600) || `it ${exit}`;
  const memory = find(/out ?of ?memory|bad_alloc|insufficient memory|cannot allocate memory/i);
  if (killed || memory) {
    return {
      kind: 'memory',
      error: outOfMemory('trtexec', killed ? 'it was killed, as the kernel does then' : `${memory}`),
    };
  }
  if (find(/Saving engine to file failed|Cannot open engine file/)) {
    return {
      kind: 'other',
      error: transientError('trtexec could not write the engine', 'make room on the disk of state_dir'),
    };
  }
  const error = find(/Failed to parse onnx file/)
    ? permanentError(
        `this TensorRT cannot read the model (${said})`,
        'export it again with a lower opset (16 for TensorRT 8.5), and if it is quantised, with symmetric Q/DQ nodes',
      )
    : find(/Unknown option/)
      ? permanentError(`this trtexec refuses a flag (${said})`, 'build an engine by hand, and name it in model.path')
      : transientError(`trtexec failed (${said})`, 'try `model.precision: fp32`, or another export of the model');
  return { kind: find(BAD_TIMINGS) ? 'timings' : 'other', error };
}

/** Gives null when trtexec says that it wrote the engine. */
export async function runTrtexec(
  program: string,
  job: TrtexecJob,
  options: Pick<ChildOptions, 'signal' | 'lockFd' | 'onLine'> & { onParsed(): void },
): Promise<TrtexecFault | null> {
  const errors: string[] = [];
  const { status, signal, hung } = await runChild({
    ...options,
    name: 'trtexec',
    command: [program, ...trtexecFlags(job)],
    limits: BUILD_LIMITS,
    lowPriority: true,
    onLine(line) {
      options.onLine(line);
      if (/\[I\] Finish(ed)? parsing network model/.test(line)) options.onParsed();
      const error = parseErrorLine(line);
      if (error && errors.push(error) > MOST_ERRORS) errors.splice(QUOTED_ERRORS, 1);
    },
  });
  // TensorRT 10 builds in spite of a damaged timing cache, but never mends it.
  if (status === 0 && errors.some((line) => BAD_TIMINGS.test(line))) await rm(job.timings, { force: true });
  if (status === 0) return null;
  if (!hung) return explain(errors, describeExit(status, signal), signal === 'SIGKILL');
  const [stall, deadline] = [BUILD_LIMITS.stallMs, BUILD_LIMITS.deadlineMs].map((ms) => describeDuration(ms / 1000));
  const cause = `trtexec was killed, as it did nothing for ${stall} or was not done in ${deadline}`;
  return {
    kind: 'other',
    error: transientError(cause, 'look in `sudo dmesg` for a fault of the GPU, or use a smaller model'),
  };
}
