import { describeProblem, type Problem, UserError } from '../common/errors.js';
import { wantedClasses } from '../models/labels.js';
import type { ModelSettings } from '../models/settings.js';
import { closestWord } from './did-you-mean.js';
import { MAX_FAULTS_SHOWN } from './faults.js';
import { type CameraSettings, type Settings, SHAPE_KINDS } from './settings.js';

const MAX_NAMES_SHOWN = 100;

function unknownClass(key: string, name: string, labels: string[]): Problem {
  const code = 'bad_config';
  if (labels.includes(name)) return { code, cause: `${key}: model.classes leaves out ${name}`, fix: 'add it there' };
  const meant = closestWord(name, labels);
  const fix = meant
    ? `did you mean ${meant}?`
    : `choose from ${labels.filter(Boolean).slice(0, MAX_NAMES_SHOWN).join(', ')}`;
  return { code, cause: `${key}: the model has no class ${name}`, fix };
}

function classLists(cameras: Record<string, CameraSettings>): { key: string; classes: string[] }[] {
  return Object.entries(cameras).flatMap(([camera, settings]) =>
    SHAPE_KINDS.flatMap((kind) =>
      Object.entries(settings[kind]).flatMap(([name, { classes }]) =>
        classes === 'all' ? [] : { key: `cameras.${camera}.${kind}.${name}.classes`, classes },
      ),
    ),
  );
}

export function usesClassNames({ cameras, model }: Settings): boolean {
  return model.classes !== 'all' || classLists(cameras).length > 0;
}

/** A zone, line or mask for a class that is never detected would silently do nothing. */
export function findUnknownClasses(
  cameras: Record<string, CameraSettings>,
  wanted: ModelSettings['classes'],
  labels: string[],
): Problem[] {
  const detected = new Set(wanted === 'all' ? labels : wanted.filter((name) => labels.includes(name)));
  return classLists(cameras)
    .flatMap(({ key, classes }) => classes.filter((name) => !detected.has(name)).map((name) => ({ key, name })))
    .slice(0, MAX_FAULTS_SHOWN)
    .map(({ key, name }) => unknownClass(key, name, labels));
}

export function checkClassNames({ cameras, model }: Settings, labels: string[]): void {
  wantedClasses(model.classes, labels);
  const problems = findUnknownClasses(cameras, model.classes, labels);
  const [first] = problems;
  if (problems.length > 1) throw new UserError('bad_config', problems.map(describeProblem).join('\n'));
  if (first) throw UserError.from(first);
}
