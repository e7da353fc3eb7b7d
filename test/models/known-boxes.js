import { OnnxGraph, TYPES } from '../../scripts/onnx-writer.js';

// Small networks in each exporter's layout. They output known boxes, but only if their input is what their exporter's
// own pre-processing makes of a plain image. Nothing here comes from the product's table of families.

export const IMAGE = { width: 320, height: 160, rgb: [200, 100, 50] };
const [WIDTH, HEIGHT] = [160, 128];
const CELLS = 20 * 16 + 10 * 8 + 5 * 4;

/** In image pixels. The second overlaps the first, and the last scores too little. */
export const BOXES = [
  { box: [40, 20, 120, 100], score: 0.875, id: 1 },
  { box: [44, 20, 124, 100], score: 0.75, id: 1 },
  { box: [200, 60, 280, 140], score: 0.625, id: 2 },
  { box: [0, 0, 50, 50], score: 0.125, id: 1 },
];

const IMAGENET = { mean: [0.485, 0.456, 0.406], deviation: [0.229, 0.224, 0.225] };
const CENTRED = { top: 24, height: 80 };
const STRETCHED = { top: 0, height: HEIGHT };
export const FEEDS = {
  yolo: { ...CENTRED, value: (pixel) => pixel / 255 },
  yolox: { top: 0, height: 80, bgr: true, value: (pixel) => pixel },
  detr: { ...STRETCHED, value: (pixel) => pixel / 255 },
  imagenet: { ...STRETCHED, value: (pixel, at) => (pixel / 255 - IMAGENET.mean[at]) / IMAGENET.deviation[at] },
  topLeft: { top: 0, height: 80, value: (pixel) => pixel / 255 },
  topLeftBytes: { top: 0, height: 80, value: (pixel) => pixel },
  centredBytes: { ...CENTRED, value: (pixel) => pixel },
  damoyolo: { ...STRETCHED, value: (pixel) => pixel },
  rtmdet: {
    ...CENTRED,
    bgr: true,
    value: (pixel, at) => (pixel / 255 - IMAGENET.mean[2 - at]) / IMAGENET.deviation[2 - at],
  },
  ssd: { ...STRETCHED, value: (pixel) => (pixel - 127) / 128 },
  tensorflow: { ...STRETCHED, channelsLast: true, value: (pixel) => pixel },
  efficientdet: { top: 0, height: 80, channelsLast: true, value: (pixel) => pixel },
};

export const corners = (box) => box;
export const centre = ([left, top, right, bottom]) => [
  (left + right) / 2,
  (top + bottom) / 2,
  right - left,
  bottom - top,
];
export const shares = (box) => box.map((value, index) => value / (index % 2 ? HEIGHT : WIDTH));
export const yFirst = ([left, top, right, bottom]) => [top, left, bottom, right];
export const oneHot = (classes, id, value, rest = 0) =>
  Array.from({ length: classes }, (_, at) => (at === id ? value : rest));
export const logit = (score) => Math.log(score / (1 - score));
export const ROWS = { cells: CELLS, anchors: 3 * CELLS, queries: 30 };

/** The row of each box is its cell in the first line of the finest grid. */
export function gridOffsets(box, row) {
  const [x, y, width, height] = centre(box).map((value) => value / 8);
  return [x - row, y, Math.log(width), Math.log(height)];
}

export class KnownBoxes extends OnnxGraph {
  #feed;
  #type;
  /** 1 for the right input, and otherwise 0. */
  gate;

  constructor(feed, { name = 'images', type = 'float32', open = false } = {}) {
    super();
    this.#feed = feed;
    this.#type = type === 'float16' ? type : 'float32';
    const sides = open ? ['height', 'width'] : [HEIGHT, WIDTH];
    const input = this.input(name, [open ? 'batch' : 1, ...(feed.channelsLast ? [...sides, 3] : [3, ...sides])], type);
    const probes = [4, 64, 120].flatMap((y) =>
      [0, 1, 2].map((at) => ({
        index: feed.channelsLast ? (y * WIDTH + 9) * 3 + at : (at * HEIGHT + y) * WIDTH + 9,
        value: feed.value(y >= feed.top && y < feed.top + feed.height ? IMAGE.rgb[feed.bgr ? 2 - at : at] : 114, at),
      })),
    );
    const values = this.op('Reshape', [this.cast(input, 'float32'), this.constant([-1], [1], 'int64')]);
    const seen = this.op('Gather', [
      values,
      this.constant(
        probes.map(({ index }) => index),
        [9],
        'int64',
      ),
    ]);
    const errors = this.op('Abs', [
      this.op('Sub', [
        seen,
        this.constant(
          probes.map(({ value }) => value),
          [9],
        ),
      ]),
    ]);
    const slack = this.constant([(feed.value(1, 0) - feed.value(0, 0)) / 2]);
    this.gate = this.cast(this.op('Less', [this.op('ReduceMax', [errors], { keepdims: 0 }), slack]), 'float32');
  }

  cast(value, type) {
    return this.op('Cast', [value], { to: TYPES[type] });
  }

  /** Adds a layer's weights, under the name that PyTorch or Paddle gives them for the model's source. */
  withWeights(name, length = 3) {
    const weights = this.constant(Array(length).fill(1), [length], 'float32', name);
    this.gate = this.op('Mul', [this.gate, this.op('ReduceMax', [weights], { keepdims: 0 })]);
    return this;
  }

  /** Makes the outputs pass through an exponential, as those of a YOLOX that decodes its boxes do. */
  withExponential() {
    this.gate = this.op('Mul', [this.gate, this.op('Exp', [this.op('Sub', [this.gate, this.gate])])]);
    return this;
  }

  /** `rowOf` returns the values for each known box, in input pixels. The other rows are `rest`. */
  values(shape, rowOf, { transposed = false, rest = 0 } = {}) {
    const { top, height } = this.#feed;
    const inInput = (value, index) =>
      index % 2 ? top + (value * height) / IMAGE.height : (value * WIDTH) / IMAGE.width;
    const known = BOXES.flatMap((each, row) => rowOf({ ...each, row, box: each.box.map(inInput) }));
    const all = new Float32Array(shape.reduce((count, side) => count * side));
    all.fill(rest).set(known);
    const table = this.op('Mul', [this.constant(all, shape), this.gate]);
    return transposed ? this.op('Transpose', [table], { perm: [0, 2, 1] }) : table;
  }

  table(name, shape, rowOf, { type = this.#type, transposed, rest } = {}) {
    const declared = transposed ? [1, shape[2], shape[1]] : shape;
    this.output(name, this.cast(this.values(shape, rowOf, { transposed, rest }), type), declared, type);
    return this;
  }

  count(name, shape, type, count = BOXES.length) {
    this.output(name, this.cast(this.op('Mul', [this.constant([count], shape), this.gate]), type), shape, type);
    return this;
  }
}

/** As RT-DETR's authors export: boxes scaled by a second input, and labels as a remainder. */
export function detr(feed, classes, sizeType = 'int64') {
  const graph = new KnownBoxes(feed).withWeights('model.decoder.enc_score_head.bias', classes);
  const size = graph.cast(graph.input('orig_target_sizes', ['N', 2], sizeType), 'float32');
  const index = graph.cast(
    graph.values([1, ROWS.queries], ({ id, row }) => row * classes + id),
    'int64',
  );
  const divisor = graph.constant([classes], [], 'int64');
  const whole = graph.op('Mul', [graph.op('Div', [index, divisor]), divisor]);
  graph.output('labels', graph.op('Sub', [index, whole], {}, 'labels'), ['N', 'labels_1'], 'int64');
  const boxes = graph.values([1, ROWS.queries, 4], ({ box }) => shares(box));
  graph.output('boxes', graph.op('Mul', [boxes, graph.op('Concat', [size, size], { axis: 1 })]), ['N', 'boxes_1', 4]);
  return graph.table('scores', [1, ROWS.queries], ({ score }) => score);
}

/** The four outputs of an NMS, under these names. */
export function counted(graph, [count, boxes, scores, labels], boxOf, integers = 'int32', used = undefined) {
  return graph
    .table(labels, [1, ROWS.queries], ({ id }) => id, { type: integers })
    .table(scores, [1, ROWS.queries], ({ score }) => score)
    .count(count, [1, 1], integers, used)
    .table(boxes, [1, ROWS.queries, 4], ({ box }) => boxOf(box));
}

/** Outputs only the rows that score, so none for any other image. `parts` are [name, columns, rowOf]. */
export function varying(graph, parts) {
  const scores = graph.values([ROWS.queries], ({ score }) => score);
  const kept = graph.op('Greater', [scores, graph.constant([0])]);
  for (const [name, columns, rowOf] of parts) {
    graph.output(name, graph.op('Compress', [graph.values([ROWS.queries, ...columns], rowOf), kept], { axis: 0 }), [
      'found',
      ...columns,
    ]);
  }
  return graph;
}
