// What is fuzzed. Each `read` may throw a UserError, which is a refusal, and otherwise returns what it parsed.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { parseGpuLine, parseProcessLine, parseThrottlePoint } from '../../dist/board/discrete/nvidia-smi.js';
import { parseClocksReport, parseStoredSettings } from '../../dist/board/jetson/jetson-clocks.js';
import { asksForReboot, parseCurrentMode, parsePowerModes } from '../../dist/board/jetson/nvpmodel.js';
import { chartOf } from '../../dist/cli/tegrastats/chart.js';
import { LogFile } from '../../dist/cli/tegrastats/log-file.js';
import { describeSummary } from '../../dist/cli/tegrastats/report.js';
import { LogSummary } from '../../dist/cli/tegrastats/summary.js';
import { packagePath } from '../../dist/common/package.js';
import { defaultSettings, loadSettings } from '../../dist/config/load.js';
import { setUpDetector } from '../../dist/models/detector-spec.js';
import { readEngineFile } from '../../dist/models/engine-file.js';
import { resolveShape, sizeInMetadata } from '../../dist/models/inputs.js';
import { resolveLabels } from '../../dist/models/labels.js';
import { ONNX_MODEL } from '../../dist/models/onnx-format.js';
import { readOnnxFile } from '../../dist/models/onnx-metadata.js';
import { recognise } from '../../dist/models/recognise.js';
import { parseRequest } from '../../dist/outputs/mqtt/commands.js';
import { colourMeter } from '../models/small-models.js';
import { mutated, sometimesMutated } from './mutations.js';

const TEGRASTATS = [
  '03-14-2026 09:26:53 RAM 2100/7620MB (lfb 7x4MB) SWAP 3/3810MB (cached 0MB) CPU [12%@729,off,97%@1510] EMC_FREQ 9%@2133 ' +
    'GR3D_FREQ 63%@[621,0] cpu@48.5C soc0@46C gpu@97.25C VDD_IN 5200mW/5100mW\n',
  'RAM 900/3964MB (lfb 2x4MB) CPU [4%,9%]@1479 EMC 3%@1600 GR3D 0%@76 PLL@31C GPU@-256C POM_5V_IN 1800/1750\n',
].map((line) => line.repeat(2));

const NVPMODEL = [
  '# < POWER_MODEL ID=id_num NAME=mode_name >\n< POWER_MODEL ID=0 NAME=15W >\nCPU_ONLINE CORE_0 1\n< PM_CONFIG DEFAULT=0 >\n',
  'NVPM VERB: PM_CONFIG: DEFAULT=15W(0)\nNVPM VERB: POWER_MODEL: ID=2 NAME=MAXN_SUPER\n',
  'NVPM WARN: fan mode is not set!\nNV Power Mode: MAXN\nNVPM VERB: note\n0\n',
];

const OTHER_TOOLS = [
  'cpu0: Online=1 MinFreq=729600 MaxFreq=1510400 CurrentFreq=729600\nGPU MinFreq=306000000 MaxFreq=624750000\nFan: PWM=77\n',
  '/sys/class/devfreq/gpu/min_freq:306000000\n',
  '12, 1410, 1980, 2619, 2619, 83, 70.5, 0x0000000000000044, Enabled',
  '412, 900, /opt/train',
  'GPU Current Temp : 30 C\nGPU T.Limit Temp : 57 C\n',
];

const LABELS = [
  'cat\ndog\ntraffic light\n',
  '0: cat\n1: dog\n',
  'nc: 2\nnames: [cat, "dog"]\n',
  'path: &p ../set\nval: *p\nnames:\n  0: cat\n  1: dog\n',
];

const CONFIGS = [
  readFileSync(packagePath('config/steadyframe.yaml'), 'utf8').replace(/^ *# .*\n| +# .*|#(?=\w)/gm, ''),
  `cameras:\n  a: &a\n    source: 'rtsp://me:p@ss@camera.example/x'\n    lines: { door: { points: [[0, 0], [1, 1]] } }\n  b: { <<: *a }\n`,
  '{"model":{"labels":["a","b"],"classes":"a, b"},"mqtt":{"url":"mqtts://me:x@[::1]:8883"}}',
];

const COMMANDS = ['{"request_id":"a1","camera":"belt"}', '{"request_id":17,"more":{"a":[1,null]}}'];

const MODEL_SETTINGS = defaultSettings({ env: {} }).model;
const IMAGE = { name: 'images', type: 'float32', shape: [1, 3, 32, 32] };
const OUTPUT_SHAPES = [
  [1, 7, 21],
  [1, 10, 6],
];

const metadata = fc.record(
  {
    names: sometimesMutated("{0: 'cat', 1: 'dog', 2: 'traffic light'}"),
    imgsz: sometimesMutated('[32, 32]'),
    task: sometimesMutated('detect'),
    steadyframe_family: sometimesMutated('yolov8', 'yolov10'),
    'graph.classes': sometimesMutated('3'),
  },
  { requiredKeys: [] },
);

function tensor(name, shape) {
  const side = (usual) =>
    fc.oneof(
      { weight: 15, arbitrary: fc.constant({ dimValue: usual }) },
      fc.record({ dimValue: fc.maxSafeInteger() }),
      fc.record({ dimParam: sometimesMutated('batch', '32') }),
    );
  const dim = fc.oneof({ weight: 9, arbitrary: fc.tuple(...shape.map(side)) }, fc.array(side(1), { size: 'large' }));
  return fc
    .tuple(sometimesMutated(name), dim)
    .map(([name, dim]) => ({ name, type: { tensorType: { elemType: 1, shape: { dim } } } }));
}

/** Valid protobuf, so that the fuzzing reaches the code behind the decoder. */
const strangeOnnx = fc
  .tuple(metadata, tensor('images', IMAGE.shape), fc.oneof(...OUTPUT_SHAPES.map((shape) => tensor('output0', shape))))
  .map(([fields, input, output]) => {
    const metadataProps = Object.entries(fields).map(([key, value]) => ({ key, value }));
    return ONNX_MODEL.encode({ graph: { input: [input], output: [output] }, metadataProps }).finish();
  });

export function engineWith(json) {
  const prefix = Buffer.from(json);
  const length = Buffer.alloc(4);
  length.writeUInt32LE(prefix.length);
  return Buffer.concat([length, prefix, Buffer.from('ftrt'.padEnd(28, '\n'))]);
}

const ENGINE_JSON = '{"task":"detect","imgsz":[32,32],"names":{"0":"cat","1":"dog","2":"c"},"args":{"nms":false}}';

function planOf({ inputs, outputs }, metadata) {
  const fixed = (each) => ({ ...each, shape: resolveShape(each.shape, sizeInMetadata(metadata)) });
  const network = { inputs: inputs.map(fixed), outputs: outputs.map(fixed) };
  const { spec, labelOfId } = setUpDetector(
    'model',
    recognise('model', network, metadata, 'auto'),
    metadata,
    MODEL_SETTINGS,
  );
  // The addon takes these as sizes.
  for (const count of [spec.output.rows, spec.output.classes, ...Object.values(spec.input.size)]) {
    assert.ok(Number.isSafeInteger(count) && count > 0, `${count} is no size`);
  }
  return { output: spec.output, labelOfId };
}

export function targetsIn(folder) {
  const saved = (name, bytes) => {
    writeFileSync(join(folder, name), bytes);
    return join(folder, name);
  };
  return {
    tegrastats: {
      inputs: mutated(TEGRASTATS),
      async read(bytes) {
        const summary = new LogSummary();
        const boards = [];
        for await (const samples of new LogFile(saved('log', bytes)).batches()) {
          for (const sample of samples) summary.add(sample);
          boards.push(...samples.map(({ board }) => board));
        }
        if (boards.length === 0) return null;
        const shown = describeSummary(summary) + chartOf(summary, 'log');
        if (!/nan|infinity/i.test(bytes)) assert.doesNotMatch(shown, /NaN|Infinity/);
        return boards;
      },
    },
    nvpmodel: {
      inputs: mutated(NVPMODEL).map(String),
      read: (text) => [parsePowerModes(text), parseCurrentMode(text), asksForReboot(text)],
    },
    tools: {
      inputs: mutated(OTHER_TOOLS).map(String),
      read: (text) =>
        [parseClocksReport, parseStoredSettings, parseGpuLine, parseProcessLine, parseThrottlePoint].map((parse) =>
          parse(text),
        ),
    },
    onnx: {
      inputs: fc.oneof(mutated([colourMeter({ metadata: { names: "{0: 'r', 1: 'g', 2: 'b'}" } })]), strangeOnnx),
      async read(bytes) {
        const contents = await readOnnxFile(saved('model.onnx', bytes));
        return planOf(contents, contents.metadata);
      },
    },
    engine: {
      inputs: fc.oneof(
        mutated([engineWith(ENGINE_JSON)]),
        mutated([ENGINE_JSON]).map(engineWith),
        metadata.map((fields) => engineWith(JSON.stringify(fields))),
      ),
      async read(bytes) {
        const { offset, metadata } = await readEngineFile(saved('model.engine', bytes));
        assert.ok(offset <= bytes.length);
        const shape = OUTPUT_SHAPES[bytes.length % OUTPUT_SHAPES.length];
        return planOf({ inputs: [IMAGE], outputs: [{ name: 'output0', type: 'float32', shape }] }, metadata);
      },
    },
    labels: {
      inputs: mutated(LABELS),
      read: (bytes) => resolveLabels(saved('labels', bytes), new Map(), null),
    },
    commands: {
      inputs: mutated(COMMANDS),
      read(bytes) {
        const { id, error } = parseRequest(bytes);
        assert.ok(JSON.stringify({ id, error }).length < 1024, 'a reply stays small');
        return error ? null : [id];
      },
    },
    config: {
      inputs: mutated(CONFIGS),
      linesOfRefusal: 101,
      read: (bytes) => loadSettings({ file: saved('config.yaml', bytes), env: { HOME: folder }, needsCameras: false }),
    },
  };
}
