import { Document, isSeq, visit } from 'yaml';
import { describeProblem, messageOf } from '../../common/errors.js';
import { allFields } from '../../config/fields.js';
import { describeMismatch } from '../../config/formats.js';
import { linePoints, zonePoints } from '../../config/point-formats.js';
import { MAX_ZONES_OR_LINES, SCHEMA } from '../../config/schema.js';
import { type CameraSettings, SHAPE_KINDS, type ShapeKind } from '../../config/settings.js';
import { topicNameProblem } from '../../config/topic-names.js';
import type { DrawnShape, ShapeValidation } from './page-api.js';
import { HttpError } from './response.js';

const DEFAULTS = new Map(
  allFields(SCHEMA).flatMap(({ path, field }) => (field.kind === 'key' ? [[path.join('.'), field.default]] : [])),
);

/** The points are validated later, by `entryOf`. */
function readShapes(drawn: unknown): DrawnShape[] {
  const isShape = (shape: Partial<DrawnShape> | null): boolean =>
    SHAPE_KINDS.some((kind) => kind === shape?.kind) && typeof shape?.name === 'string' && Array.isArray(shape.points);
  if (Array.isArray(drawn) && drawn.length <= 2 * SHAPE_KINDS.length * MAX_ZONES_OR_LINES && drawn.every(isShape))
    return drawn;
  throw new HttpError(400, 'the body is not a list of shapes; give each its kind, name and points');
}

/** A shape that is redrawn under a name from the config keeps that entry's keys, unless a renamed shape has them. */
function settingsOf({ kind, name, was }: DrawnShape, shapes: DrawnShape[], camera: CameraSettings): object {
  const configured = new Map<string | undefined, object>(Object.entries(camera[kind]));
  const isRenamed = shapes.some((other) => other.kind === kind && other.was === name);
  return configured.get(was) ?? (isRenamed ? undefined : configured.get(name)) ?? {};
}

/** Uses the config's own validation, so that the editor and the config cannot disagree. */
function entryOf(shape: DrawnShape, shapes: DrawnShape[], camera: CameraSettings): object {
  const { kind, name, points } = shape;
  const siblings = shapes.slice(0, shapes.indexOf(shape)).filter((other) => other.kind === kind);
  const nameProblem = topicNameProblem(name);
  if (nameProblem) throw new Error(name.trim() === '' ? 'it needs a name' : `the name ${describeProblem(nameProblem)}`);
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

export function validateShapes(drawn: unknown, camera: CameraSettings): ShapeValidation {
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
  // A section whose last shape was removed is kept as an empty map, to replace the one in the file.
  for (const [kind, { size }] of sections) if (size + Object.keys(camera[kind]).length === 0) sections.delete(kind);
  if (problems.some(Boolean)) return { problems, yaml: null };
  return { problems, yaml: sections.size > 0 ? toYaml(sections) : '' };
}
