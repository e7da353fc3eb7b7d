import { joinParts, type Row } from '../common/text.js';
import type { DetectorSetup, DetectorSpec } from './detector-spec.js';
import type { Labels } from './labels.js';
import type { Evidence } from './recognise.js';
import type { TensorInfo } from './tensors.js';

const MAX_NAMES_SHOWN = 8;

const EVIDENCE: Record<Evidence, string> = {
  setting: 'from model.family',
  metadata: 'by its metadata or graph',
  names: 'by the names of its tensors',
  shape: 'by the shape of its output',
};

const FITS = {
  centre: 'letterboxed in the centre',
  top_left: 'letterboxed at the top left',
  stretch: 'stretched',
};

const CODINGS = {
  grid: 'offsets from grid cells',
  centre: 'centre and size',
  corners: 'corners',
  corners_y_first: 'corners, y first',
};

const SOURCES: Record<Labels['source'], string> = {
  setting: 'from model.labels',
  metadata: 'from its metadata',
  coco: "with COCO's names",
  numbers: 'numbered, as it has no names',
};

function explainPixels({ input }: DetectorSpec): string {
  const isCentred = input.mean.some((mean) => mean !== 0);
  return joinParts(
    input.channelOrder.toUpperCase(),
    `0 to ${Math.round(255 * input.pixelScale)}`,
    isCentred && `minus a mean of ${input.mean.join(' ')}, divided by a deviation of ${input.deviation.join(' ')}`,
    input.interleaved ? 'NHWC' : 'NCHW',
  );
}

function explainClasses({ names, source, unchecked }: Labels): string {
  if (names.length === 0) return SOURCES[source];
  const shown = names.flatMap((name, id) => (name ? [`${id} ${name}`] : []));
  const count = `${shown.length}${unchecked ? ' or more' : ''}`;
  const more = shown.length > MAX_NAMES_SHOWN && '...';
  return `${count}, ${SOURCES[source]}: ${joinParts(...shown.slice(0, MAX_NAMES_SHOWN), more)}`;
}

/** A model's preprocessing and decoding, as rows for `model inspect`. */
export function explainDetector({ format, spec, inputSize, labels }: DetectorSetup, outputs: TensorInfo[]): Row[] {
  const { output, input } = spec;
  const from = ({ tensor }: { tensor: number }): string => `from ${outputs[tensor]?.name}`;
  const choice = output.labels ? 'one a row' : output.everyClass ? 'each class of a row' : "a row's best class";
  return [
    ['Family', `${format.family.name}, ${EVIDENCE[format.evidence]}`],
    ['Image', joinParts(inputSize, FITS[input.fit], input.fit !== 'stretch' && `padded with ${input.padValue}`)],
    ['Pixels', explainPixels(spec)],
    ['Size input', spec.constants.length > 0 && `always ${inputSize}`],
    [
      'Boxes',
      joinParts(
        `${output.rows} rows ${from(output.boxes)}`,
        CODINGS[output.coding],
        output.normalised && 'as fractions of the input',
        output.count && `as many as the count ${from(output.count)}`,
      ),
    ],
    [
      'Scores',
      joinParts(
        from(output.scores),
        choice,
        output.objectness && 'times objectness',
        output.logits && 'through a sigmoid',
      ),
    ],
    ['Overlaps', format.family.noNms ? 'left to the network' : `removed by NMS above an IoU of ${spec.nmsIou}`],
    ['Classes', explainClasses(labels)],
  ];
}
