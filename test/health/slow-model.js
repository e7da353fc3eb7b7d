import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { OnnxGraph } from '../../scripts/onnx-writer.js';
import { scratchFolder } from '../support/cli.js';

const [SIDE, CHANNELS, LAYERS] = [320, 32, 4];

/** A real network that finds nothing, and needs about eight billion operations a frame to do so. */
export function slowModel(t) {
  const graph = new OnnxGraph();
  const layer = (input, from) => {
    const weights = graph.constant(Array(CHANNELS * from * 9).fill(0.001), [CHANNELS, from, 3, 3]);
    return graph.op('Relu', [graph.op('Conv', [input, weights], { pads: [1, 1, 1, 1] })]);
  };
  let features = layer(graph.input('images', [1, 3, SIDE, SIDE]), 3);
  for (let depth = 0; depth < LAYERS; depth++) features = layer(features, CHANNELS);
  const summary = graph.op('ReduceMean', [features], { keepdims: 0 });
  graph.output('output0', graph.op('Mul', [summary, graph.constant(Array(21).fill(0), [1, 7, 3])]), [1, 7, 3]);
  const file = join(scratchFolder(t), 'slow.onnx');
  writeFileSync(file, graph.encode({ names: "{0: 'a', 1: 'b', 2: 'c'}", steadyframe_family: 'yolov8' }));
  return file;
}
