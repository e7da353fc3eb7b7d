// Writes the test-scene model: node scripts/make-test-scene.js assets/test-scene.onnx
//
// It is a real network with weights set by hand, not trained. For each of red, green and blue it marks the pixels
// where that colour dominates, and reports their extent as one box, in YOLOv8's output layout.
import { writeFileSync } from 'node:fs';
import { OnnxGraph } from './onnx-writer.js';

const SIDE = 320;
const LABELS = ['red_square', 'green_circle', 'blue_diamond'];
/** How far a colour must stand above the mean of the other two: half of what it does inside a shape. */
const DOMINANCE = 0.28;
const STEEPNESS = 1000;

const graph = new OnnxGraph();
const scalar = (value) => graph.constant([value]);
const zeroToOne = (value) => graph.op('Clip', [value, scalar(0), scalar(1)]);
const perPair = (valueFor) => LABELS.flatMap((_, row) => LABELS.map((_, column) => valueFor(row === column)));

const weights = graph.constant(
  perPair((same) => STEEPNESS * (same ? 1 : -0.5)),
  [3, 3, 1, 1],
);
const bias = graph.constant(
  LABELS.map(() => -STEEPNESS * DOMINANCE),
  [3],
);
const masks = zeroToOne(graph.op('Conv', [graph.input('images', [1, 3, SIDE, SIDE]), weights, bias]));

/** The centre and the length of each colour's extent along one axis, from the sums across the other. */
function extent(sums) {
  const occupied = zeroToOne(sums);
  const furthest = (ramp) => {
    const weighted = graph.op('Mul', [occupied, graph.constant(Array.from({ length: SIDE }, ramp), [SIDE])]);
    return graph.op('ReduceMax', [weighted], { axes: [2] });
  };
  const end = furthest((_, index) => index + 1);
  const start = graph.op('Sub', [scalar(SIDE), furthest((_, index) => SIDE - index)]);
  return {
    centre: graph.op('Mul', [graph.op('Add', [start, end]), scalar(0.5)]),
    length: graph.op('Sub', [end, start]),
  };
}

const columnSums = graph.op('ReduceSum', [masks], { axes: [2], keepdims: 0 });
const x = extent(columnSums);
const y = extent(graph.op('ReduceSum', [masks], { axes: [3], keepdims: 0 }));

// The score rises with how much of its box the colour fills, so scattered specks score low.
const area = graph.op('ReduceSum', [columnSums], { axes: [2] });
const boxArea = graph.op('Add', [graph.op('Mul', [x.length, y.length]), scalar(16)]);
const score = graph.op('Tanh', [graph.op('Mul', [graph.op('Div', [area, boxArea]), scalar(2.5)])]);
const classScores = graph.op('Mul', [score, graph.constant(perPair(Number), [1, 3, 3])]);

const rows = graph.op('Concat', [x.centre, y.centre, x.length, y.length, classScores], { axis: 2 });
graph.output('output0', graph.op('Transpose', [rows], { perm: [0, 2, 1] }), [1, 7, 3]);

writeFileSync(
  process.argv[2],
  graph.encode({
    names: `{${LABELS.map((label, id) => `${id}: '${label}'`).join(', ')}}`,
    steadyframe_family: 'yolov8',
    steadyframe_note: 'this is a test model, which finds only the coloured shapes of test://',
  }),
);
