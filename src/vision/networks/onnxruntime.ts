import { readFile } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import type { InferenceSession, Tensor } from 'onnxruntime-node';
import { monotonicMs } from '../../clock.js';
import type { ModelSettings } from '../../config/settings.js';
import { messageOf, UserError } from '../../errors.js';
import { readOnnxMetadata } from '../../model/onnx-metadata.js';
import { elementCount, type Size, type TensorInfo } from '../../model/tensors.js';
import type { Addon } from '../addon.js';
import type { Network } from './network.js';

const ARRAY_OF_TYPE = {
  float32: Float32Array,
  float16: Uint16Array,
  float64: Float64Array,
  int8: Int8Array,
  uint8: Uint8Array,
  bool: Uint8Array,
  int32: Int32Array,
  int64: BigInt64Array,
};

const FATAL_ONLY = 4;

/** Leaves a core for decoding. Small detectors gain little past four threads. */
function automaticThreads(): number {
  return Math.max(1, Math.min(4, availableParallelism() - 1));
}

/** An open batch becomes 1, and an open picture takes the user's size. */
function fixedInput(file: string, input: InferenceSession.ValueMetadata, size: Size | null): TensorInfo {
  if (!input.isTensor || !(input.type in ARRAY_OF_TYPE)) {
    throw new UserError(`model ${file} has an input of an unsupported type, ${input.name}; export it with float32`);
  }
  const open = input.shape.length === 4 ? [1, 3, size?.height, size?.width] : [1];
  const shape = input.shape.map((side, axis) => {
    const fixed = typeof side === 'number' ? side : open[axis];
    if (fixed !== undefined) return fixed;
    throw new UserError(`model ${file} leaves the size of ${input.name} open; set model.input_size, as 640x640`);
  });
  return { name: input.name, type: input.type, shape };
}

function bytesOf(tensor: Tensor | undefined): Uint8Array {
  const data = tensor?.data;
  return ArrayBuffer.isView(data) ? new Uint8Array(data.buffer, data.byteOffset, data.byteLength) : new Uint8Array();
}

export async function loadOnCpu(
  addon: Addon,
  file: string,
  inputSize: Size | null,
  wantedThreads: ModelSettings['threads'],
): Promise<Network> {
  // The library would otherwise report its use to its makers.
  process.env.ORT_DISABLE_TELEMETRY = '1';
  const { InferenceSession, Tensor, env } = await import('onnxruntime-node');
  env.logLevel = 'fatal';
  const threads = wantedThreads === 'auto' ? automaticThreads() : wantedThreads;
  const refuse = (error: unknown): never => {
    const reason = messageOf(error).trim().split('\n')[0]?.replace(`Load model from ${file} failed:`, '');
    throw new UserError(
      `model ${file} is truncated, or is no ONNX file that can run here (${reason}); copy or export it again`,
    );
  };

  const session = await InferenceSession.create(file, {
    intraOpNumThreads: threads,
    interOpNumThreads: 1,
    logSeverityLevel: FATAL_ONLY,
    // Its workers would spin through the gap between frames, on the cores that decoding needs.
    extra: { session: { force_spinning_stop: '1' } },
  }).catch(refuse);
  const metadata = await readFile(file).then(readOnnxMetadata).catch(refuse);

  const inputs = session.inputMetadata.map((input) => fixedInput(file, input, inputSize));
  const feeds = Object.fromEntries(
    inputs.map((input) => {
      const type = input.type as keyof typeof ARRAY_OF_TYPE;
      return [input.name, new Tensor(type, new ARRAY_OF_TYPE[type](elementCount(input)), input.shape)];
    }),
  );
  // One run gives the true output shapes, and tensors for every later run to write into.
  const fetches = await session.run(feeds).catch(refuse);
  const run = (): Promise<unknown> => session.run(feeds, fetches);

  return {
    inputs,
    outputs: Object.entries(fetches).map(([name, { type, dims }]) => ({ name, type, shape: [...dims] })),
    device: `the CPU (${threads} ${threads === 1 ? 'thread' : 'threads'})`,
    metadata,
    createLoop(options) {
      const loop = new addon.Loop({
        ...options,
        cpuNetwork: {
          input: bytesOf(Object.values(feeds)[0]),
          output: bytesOf(Object.values(fetches)[0]),
          run: () =>
            void run().then(
              () => loop.networkDone(''),
              (error) => loop.networkDone(messageOf(error)),
            ),
        },
      });
      return loop;
    },
    async timeBare(_, runs) {
      const times: number[] = [];
      while (times.length < runs) {
        const start = monotonicMs();
        await run();
        times.push(monotonicMs() - start);
      }
      return times;
    },
  };
}
