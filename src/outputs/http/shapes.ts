import { Document, isSeq, visit } from 'yaml';
import { messageOf } from '../../common/errors.js';
import { allFields } from '../../config/fields.js';
import { describeMismatch } from '../../config/formats.js';
import { linePoints, zonePoints } from '../../config/point-formats.js';
import { MAX_ZONES_OR_LINES, SCHEMA } from '../../config/schema.js';
import { type CameraSettings, SHAPE_KINDS, type ShapeKind } from '../../config/settings.js';
import { topicNameProblem } from '../../config/topic-names.js';
import { Refusal } from './response.js';

export interface DrawnShape {
  kind: ShapeKind;
  name: string;
  points: unknown;
  /** Its name in the config, whose other keys it keeps. */
  was?: string;
}

export interface Verdict {
  /** For each shape, why the config would refuse it. */
  problems: (string | null)[];
  /** The camera's zones, lines and masks, indented to go under its name. Null while there is a problem. */
  yaml: string | null;
}

const DEFAULTS = new Map(
  allFields(SCHEMA).flatMap(({ path, field }) => (field.kind === 'key' ? [[path.join('.'), field.default]] : [])),
);

function readShapes(drawn: unknown): DrawnShape[] {
  const isShape = (shape: Partial<DrawnShape> | null): boolean =>
    SHAPE_KINDS.some((kind) => kind === shape?.kind) && typeof shape?.name === 'string' && Array.isArray(shape.points);
  if (Array.isArray(drawn) && drawn.length <= 2 * SHAPE_KINDS.length * MAX_ZONES_OR_LINES && drawn.every(isShape))
    return drawn;
  throw new Refusal(400, 'the body is no list of shapes; give each its kind, name and points');
}

/** A shape that is drawn anew under a name from the config keeps that entry's keys, unless a renamed one has them. */
function settingsOf({ kind, name, was }: DrawnShape, shapes: DrawnShape[], camera: CameraSettings): object {
  const configured = new Map<string | undefined, object>(Object.entries(camera[kind]));
  const isClaimed = shapes.some((other) => other.kind === kind && other.was === name);
  return configured.get(was) ?? (isClaimed ? undefined : configured.get(name)) ?? {};
}

/** Goes by the config's own rules, so that the two cannot disagree. */
function entryOf(shape: DrawnShape, shapes: DrawnShape[], camera: CameraSettings): object {
  const { kind, name, points } = shape;
  const siblings = shapes.slice(0, shapes.indexOf(shape)).filter((other) => other.kind === kind);
  const nameProblem = topicNameProblem(name);
  if (nameProblem) throw new Error(name.trim() === '' ? 'it needs a name' : `the name ${nameProblem}`);
  if (siblings.some((other) => other.name === name)) throw new Error('that name is taken; choose another');
  if (siblings.length >= MAX_ZONES_OR_LINES) throw new Error(`a camera has at most ${MAX_ZONES_OR_LINES} ${kind}`);
  const format = kind === 'lines' ? linePoints : zonePoints;
  const read = format.read(points, { base: '/', home: undefined });
  if (!read) throw new Error(`the points ${describeMismatch(format, points, false)}`);
  const chosen = Object.entries(settingsOf(shape, shapes, camera)).filter(
    ([key, value]) => value !== DEFAULTS.get(`cameras.<name>.${kind}.<name>.${key}`),
  );
  return { ...Object.fromEntries(chosen), points: read };
}

function toYaml(sections: Map<ShapeKind, Map<string, object>>): string {
  // As YAML 1.1, names such as `off` and `no` get their quotes.
  const document = new Document(sections, { aliasDuplicateObjects: false, compat: 'yaml-1.1' });
  visit(document, (_, node) => {
    if (isSeq(node)) node.flow = true;
  });
  return document.toString({ flowCollectionPadding: false, lineWidth: 0 }).replace(/(?<=^|\n)(?=[^\n])/g, '    ');
}

export function judgeShapes(drawn: unknown, camera: CameraSettings): Verdict {
  const shapes = readShapes(drawn);
  const sections = new Map(SHAPE_KINDS.map((kind) => [kind, new Map<string, object>()]));
  const problems = shapes.map((shape) => {
    try {
      sections.get(shape.kind)?.set(shape.name, entryOf(shape, shapes, camera));
      return null;
    } catch (error) {
      return messageOf(error);
    }
  });
  // A section that has lost its last shape stays, empty, to replace the one in the file.
  for (const [kind, { size }] of sections) if (size + Object.keys(camera[kind]).length === 0) sections.delete(kind);
  if (problems.some(Boolean)) return { problems, yaml: null };
  return { problems, yaml: sections.size > 0 ? toYaml(sections) : '' };
}
