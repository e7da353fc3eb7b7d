import { ONNX_TYPES, type OnnxGraph, type OnnxNode } from './onnx-format.js';

const WEIGHTED_LAYER = /Conv|MatMul|Gemm/;
const SELECTS_BY_VALUE = ['NonMaxSuppression', 'NonZero', 'Compress', 'Loop'];

type Producers = Map<string, OnnxNode>;

/** The operators between the last layers with weights and the outputs. */
function operatorsOfHead(graph: OnnxGraph, producers: Producers): string[] {
  // A set's loop also visits what is added during it.
  const nodes = new Set(graph.output.map(({ name }) => producers.get(name)));
  for (const node of nodes) {
    if (node && !WEIGHTED_LAYER.test(node.opType)) for (const input of node.input) nodes.add(producers.get(input));
  }
  return [...nodes].map((node) => node?.opType ?? '');
}

function integerNamed(name: string | undefined, graph: OnnxGraph, producers: Producers): number | undefined {
  const tensor = graph.initializer.find((each) => each.name === name) ?? producers.get(name ?? '')?.attribute[0]?.t;
  if (tensor?.dataType !== ONNX_TYPES.int64 || tensor.rawData.length !== 8) return undefined;
  return Number(Buffer.from(tensor.rawData).readBigInt64LE());
}

/** RT-DETR and its heirs find a label as an index modulo the number of classes: `i % n`, or `i - i // n * n`. */
function classesOfDetr(graph: OnnxGraph, producers: Producers): number | undefined {
  const last = producers.get('labels');
  const scaling = last?.opType === 'Sub' ? producers.get(last.input[1] ?? '') : last;
  const isRemainder = scaling?.opType === (last?.opType === 'Sub' ? 'Mul' : 'Mod');
  const classes = isRemainder ? integerNamed(scaling?.input[1], graph, producers) : undefined;
  return classes && classes > 0 ? classes : undefined;
}

/** YOLOv7 moves each class to a place of its own and runs one NMS, whose limit is then that of the frame. */
function limitOfNms(graph: OnnxGraph, producers: Producers): number | undefined {
  const [nms, ...others] = graph.node.filter(({ opType }) => opType === 'NonMaxSuppression');
  const hasOneClass = producers.get(nms?.input[0] ?? '')?.opType === 'Add';
  return hasOneClass && others.length === 0 ? integerNamed(nms?.input[2], graph, producers) : undefined;
}

/** What a graph shows that its exporter does not state, as further metadata. */
export function graphFacts(graph: OnnxGraph): [key: string, value: string][] {
  const producers: Producers = new Map(graph.node.flatMap((node) => node.output.map((name) => [name, node])));
  const plugIn = graph.node.find(({ opType }) => opType.endsWith('_TRT'));
  const names = [...producers.keys(), ...graph.initializer.map(({ name }) => name)];
  const facts = {
    'graph.head': operatorsOfHead(graph, producers).includes('Exp') && 'exponential',
    'graph.backbone': names.some((name) => name.includes('dinov3')) && 'dinov3',
    'graph.classes': classesOfDetr(graph, producers),
    'graph.rows': graph.node.some(({ opType }) => SELECTS_BY_VALUE.includes(opType)) && 'varying',
    'graph.max_boxes': limitOfNms(graph, producers),
    'graph.plugin': plugIn?.opType,
  };
  return Object.entries(facts).flatMap(([key, value]) => (value ? [[key, String(value)]] : []));
}
