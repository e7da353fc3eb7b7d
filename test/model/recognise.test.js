import fc from 'fast-check';
import t from 'tap';
import { readOnnxMetadata } from '../../dist/model/onnx-metadata.js';
import { recognise } from '../../dist/model/recognise.js';
import { colourMeter } from './small-models.js';

const tensor = (shape, type = 'float32') => ({ name: 'tensor', type, shape });
const network = (output, input = [1, 3, 640, 640]) => ({ inputs: [tensor(input)], outputs: [tensor(output)] });
const read = (info, wanted = 'auto', metadata = {}) =>
  recognise('a.onnx', info, new Map(Object.entries(metadata)), wanted);

t.test('each family is known by its shape, at any size and number of classes', (t) => {
  const side = fc.integer({ min: 5, max: 40 }).map((cells) => 32 * cells);
  const property = fc.property(side, side, fc.integer({ min: 2, max: 300 }), (width, height, classes) => {
    const rows = (21 * width * height) / 1024;
    const found = [
      [1, rows, classes + 5],
      [1, classes + 4, rows],
    ].map((shape) => read(network(shape, [1, 3, height, width])));
    return (
      found.map(({ family }) => family.name).join() === 'yolox,yolov8' &&
      found.every(
        (each) => each.table.rows === rows && each.table.classes === classes && each.picture.size.width === width,
      )
    );
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 1 }));
  t.end();
});

t.test('tensor types are read, not assumed', (t) => {
  const half = { inputs: [tensor([1, 3, 416, 416], 'float16')], outputs: [tensor([1, 3549, 85])] };
  t.match(read(half), { picture: { type: 'float16' }, table: { scores: { type: 'float32' } } });
  t.throws(() => read({ ...half, inputs: [tensor([1, 3, 416, 416], 'int8')] }), /one colour picture/);
  t.end();
});

t.test('naming the family settles what the shape leaves open', (t) => {
  t.throws(() => read(network([1, 8400, 6])), /set model.family to one of yolox, yolox_decoded, .*deepstream/);
  t.equal(read(network([1, 8400, 6]), 'yolox').table.classes, 1);
  t.throws(() => read(network([1, 84, 8000])), /no family that can be recognised .* yolov8, set model.family/);
  t.match(read(network([1, 84, 8000]), 'yolo11'), { family: { name: 'yolo11' }, table: { rows: 8000 } });
  t.equal(read(network([1, 84, 8000]), 'auto', { steadyframe_family: 'yolov8' }).table.classes, 80);
  t.end();
});

t.test('what would be misread is refused, with its tensors and the fix', (t) => {
  const detector = network([1, 84, 8400]);
  for (const [what, reason, ...args] of [
    ['a classifier', /a classifier/, network([1, 1000])],
    ['an export with NMS', /not a yolov8 detector/, network([1, 300, 6]), 'yolov8'],
    ['YOLOv5 named as YOLOX', /not a yolox detector/, network([1, 25200, 85]), 'yolox'],
    ['a small YOLOX named as YOLOv8', /not a yolov8 detector/, network([1, 1029, 85], [1, 3, 224, 224]), 'yolov8'],
    ['a pose model', /a pose model/, network([1, 56, 8400]), 'auto', { task: 'pose' }],
    [
      'a second output',
      /a segmentation model/,
      { ...detector, outputs: [...detector.outputs, tensor([1, 32, 160, 160])] },
    ],
    ['a batch', /one colour picture/, network([4, 84, 8400], [4, 3, 640, 640])],
    ['a vast input', /at most 4096/, network([1, 84, 8400], [1, 3, 8192, 8192])],
  ]) {
    t.throws(() => read(...args), reason, what);
    t.throws(() => read(...args), /\(takes tensor float32 \[.*; gives .*\); \w/);
  }
  t.end();
});

t.test('metadata comes back as it was written', (t) => {
  const property = fc.property(fc.string(), fc.string({ unit: 'grapheme' }), (key, value) => {
    return readOnnxMetadata(colourMeter({ metadata: { [key]: value } })).get(key) === value;
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 1 }));
  t.throws(() => readOnnxMetadata(colourMeter().subarray(0, 100)));
  t.end();
});
