import t from 'tap';
import { runCli } from '../support/cli.js';
import { centre, corners, counted, FEEDS, KnownBoxes, oneHot, ROWS, shares } from './known-boxes.js';
import { saveModel } from './small-models.js';

// Models that have the tensors of a family which would misread them, or that cannot produce a result.

const network = (input, weights, length) => {
  const graph = new KnownBoxes(FEEDS.yolo, { name: input });
  return weights ? graph.withWeights(weights, length) : graph;
};
const nothing = () => [];
const deepstream = (weights, rows = ROWS.cells) => network('input', weights).table('output', [1, rows, 6], nothing);
const split = (graph, [scores, boxes], rows, classes = 3) =>
  graph.table(scores, [1, rows, classes], nothing).table(boxes, [1, rows, 4], nothing);
const withNms = (graph) => counted(graph, ['num_dets', 'det_boxes', 'det_scores', 'det_classes'], corners);
const huggingFace = (weights) => split(network('pixel_values', weights), ['logits', 'pred_boxes'], ROWS.queries);
const rawYolonas = () => split(network('input', 'heads.head1.cls_pred.bias'), ['904', '913'], ROWS.cells);

/** Boxes and scores share one int8 output, as ONNX Runtime's `quantize_static` leaves a YOLOv8. */
function quantised(step) {
  const graph = network('images');
  const rowOf = ({ box, id, score }) => [...centre(box), ...oneHot(3, id, score)];
  const scale = [graph.constant([step]), graph.constant([-128], [], 'int8')];
  const bytes = graph.op('QuantizeLinear', [graph.values([1, ROWS.cells, 7], rowOf, { transposed: true }), ...scale]);
  graph.output('output0', graph.op('DequantizeLinear', [bytes, ...scale]), [1, 7, ROWS.cells]);
  return graph;
}

/** A YOLOv8 that outputs this row everywhere. */
function giving(row) {
  const graph = network('images');
  const shape = [1, row.length, ROWS.cells];
  const values = row.flatMap((value) => Array(ROWS.cells).fill(value));
  graph.output('output0', graph.op('Add', [graph.constant(values, shape), graph.gate]), shape);
  return graph;
}

function detrWithoutLayers() {
  const graph = network('images');
  graph.input('orig_target_sizes', [1, 2], 'int64');
  return graph
    .table('labels', [1, ROWS.queries], nothing, { type: 'int64' })
    .table('boxes', [1, ROWS.queries, 4], nothing)
    .table('scores', [1, ROWS.queries], nothing);
}

const YOLONAS = ['yolonas', 'yolonas_unscaled'];
const DEEPSTREAM_YOLONAS = YOLONAS.map((name) => `deepstream_${name}`);
const NO_FAMILY = /has the layers of \w+, and no family reads this export/;
const IN_DOUBT = /does not show which preprocessing.*but only if docs\/models.md lists its exporter/;

/** [what, the network, the refusal, the families that it suggests, flags] */
const CASES = [
  [
    'one int8 output for boxes and scores',
    quantised(2.86),
    /output0 is quantised in steps of 2.86.*nodes_to_exclude/,
    [],
  ],
  ['the same, named', quantised(2.86), /quantised in steps/, [], ['--family', 'yolov8']],
  ['NaN in every row', giving([9, 9, 9, 9, Number.NaN]), /not finite/, []],
  ['scores without their sigmoid', giving([9, 9, 9, 9, -7]), /before a sigmoid/, []],
  ['boxes as shares of the input', giving([...shares([80, 64, 16, 16]), 0.5]), /fractions of the input/, []],
  ["DeepStream-Yolo's CO-DETR", deepstream('0.query_head.cls_branches.0.bias', ROWS.queries), NO_FAMILY, []],
  [
    'its one-class YOLOv7, which has half its scores',
    network('input', '0.model.105.m.0.bias', 18).table('output', [1, ROWS.anchors, 6], nothing),
    /one-class YOLOv7.*own export.py/,
    [],
  ],
  ['its YOLO-NAS of other classes', deepstream('0.heads.head1.cls_pred.bias'), IN_DOUBT, DEEPSTREAM_YOLONAS],
  [
    'its PP-YOLOE',
    network('image', 'conv2d_0.w_0').table('concat_15.tmp_0', [1, ROWS.cells, 6], nothing),
    IN_DOUBT,
    ['deepstream_ppyoloe', 'deepstream_ppyoloe_plus'],
  ],
  [
    'its RTMDet, named as a YOLO',
    deepstream('0.baseModel.bbox_head.head_module.rtm_cls.0.bias'),
    /is not a deepstream detector/,
    ['deepstream_rtmdet'],
    ['--family', 'deepstream'],
  ],
  [
    'one of its models that shows no layers, as an engine does',
    deepstream(null),
    IN_DOUBT,
    ['deepstream', 'deepstream_yolox', 'deepstream_rtmdet', 'deepstream_damoyolo', ...DEEPSTREAM_YOLONAS],
  ],
  ['an RT-DETR or a DEIMv2 that shows none', detrWithoutLayers(), IN_DOUBT, ['rtdetr', 'deimv2_vit']],
  ['an EfficientNMS that shows none', withNms(network('images')), IN_DOUBT, ['efficient_nms', 'efficient_nms_yolox']],
  ["DAMO-YOLO's own export with NMS", withNms(network('images', 'model.head.gfl_cls.0.bias')), NO_FAMILY, []],
  [
    "NanoDet, which has YOLOX's shape",
    network('data', 'head.gfl_cls.0.bias').table('output', [1, ROWS.cells + 6, 112], nothing),
    NO_FAMILY,
    [],
  ],
  ["SuperGradients' other detectors", withNms(network('input', 'pre_process.1.mean').withExponential()), NO_FAMILY, []],
  ['a YOLO-NAS of other classes', rawYolonas(), IN_DOUBT, YOLONAS],
  ['the same, named as an SSD', rawYolonas(), /is not a ssd detector/, YOLONAS, ['--family', 'ssd']],
  ["Hugging Face's DETR", huggingFace('class_labels_classifier.bias'), NO_FAMILY, []],
  ['a Hugging Face model that shows no layers', huggingFace(null), IN_DOUBT, ['huggingface_rtdetr']],
  [
    'an RF-DETR whose background could be first or last',
    split(network('input', 'transformer.enc_out_class_embed.0.bias'), ['labels', 'dets'], ROWS.queries),
    /add "background" to model.labels/,
    [],
    ['--labels', 'cat,dog'],
  ],
];

const inspect = async (t, graph, flags = []) =>
  JSON.parse((await runCli(t, ['model', 'inspect', '--json', saveModel(t, graph.encode()), ...flags])).stdout);

t.jobs = 2;

for (const [what, graph, reason, families, flags] of CASES) {
  t.test(what, async (t) => {
    const { problem, candidates } = await inspect(t, graph, flags);
    t.match(problem ?? 'it was accepted', reason);
    t.strictSame(candidates, families);
  });
}

t.test('an output that is quantised finely enough is read', async (t) => {
  t.match(await inspect(t, quantised(0.01)), { problem: null, reading: { family: 'yolov8' } });
});
