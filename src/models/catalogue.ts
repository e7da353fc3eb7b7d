import { join, parse } from 'node:path';
import type { Log } from '../common/log/log.js';
import { packagePath } from '../common/package.js';
import { type Download, ensureDownloaded } from './download.js';

const TEST_SCENE = 'test-scene';
const YOLOX_RELEASE = 'https://github.com/Megvii-BaseDetection/YOLOX/releases/download/0.1.1rc0';

const YOLOX_MODELS = [
  {
    name: 'yolox-nano',
    fileName: 'yolox_nano.onnx',
    bytes: 3_659_407,
    sha256: 'c789161ed43c8269fcd4e67c67eeeb4e80c622da2eb296a20bc6007bd18a0b7d',
  },
  {
    name: 'yolox-tiny',
    fileName: 'yolox_tiny.onnx',
    bytes: 20_219_662,
    sha256: '427cc366d34e27ff7a03e2899b5e3671425c262ea2291f88bb942bc1cc70b0f7',
  },
  {
    name: 'yolox-s',
    fileName: 'yolox_s.onnx',
    bytes: 35_858_002,
    sha256: 'c5c2d13e59ae883e6af3b45daea64af4833a4951c92d116ec270d9ddbe998063',
  },
];

export const CATALOGUE_NAMES: string[] = [TEST_SCENE, ...YOLOX_MODELS.map((model) => model.name)];

interface LocatedModel {
  name: string;
  file: string;
}

/** The file that `model.path` refers to, and for a catalogue model how to download it. */
export function modelLocation(path: string, stateDir: string): LocatedModel & { download?: Download } {
  if (path === TEST_SCENE) return { name: TEST_SCENE, file: packagePath('assets/test-scene.onnx') };

  const listed = YOLOX_MODELS.find((model) => model.name === path);
  if (!listed) return { name: parse(path).name, file: path };

  const { name, fileName, bytes, sha256 } = listed;
  const file = join(stateDir, 'models', fileName);
  return { name, file, download: { name, url: `${YOLOX_RELEASE}/${fileName}`, bytes, sha256, file } };
}

/** Turns `model.path` into a file, downloading a catalogue model on first use. `signal` cancels that download. */
export async function locateModel(
  path: string,
  stateDir: string,
  log: Log,
  signal?: AbortSignal,
): Promise<LocatedModel> {
  const { download, ...model } = modelLocation(path, stateDir);
  if (download) await ensureDownloaded(download, log, { signal });
  return model;
}
