import { UserError } from '../common/errors.js';
import { wantedClasses } from '../models/labels.js';
import type { ModelSettings } from '../models/settings.js';
import { closestWord } from './did-you-mean.js';
import { MAX_FAULTS_SHOWN } from './faults.js';
import { type CameraSettings, type Settings, SHAPE_KINDS } from './settings.js';

const MOST_NAMES_SHOWN = 100;

function adviceOn(name: string, labels: string[]): string {
  if (labels.includes(name)) return `model.classes leaves out ${name}; add it there`;
  const meant = closestWord(name, labels);
  const fix = meant
    ? `did you mean ${meant}?`
    : `choose from ${labels.filter(Boolean).slice(0, MOST_NAMES_SHOWN).join(', ')}`;
  return `the model has no class ${name}; ${fix}`;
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

/** A zone, line or mask that waits for a class which never comes would stay silent for ever. */
export function findUnknownClasses(
  cameras: Record<string, CameraSettings>,
  wanted: ModelSettings['classes'],
  labels: string[],
): string[] {
  const coming = new Set(wanted === 'all' ? labels : wanted.filter((name) => labels.includes(name)));
  return classLists(cameras)
    .flatMap(({ key, classes }) => classes.filter((name) => !coming.has(name)).map((name) => ({ key, name })))
    .slice(0, MAX_FAULTS_SHOWN)
    .map(({ key, name }) => `${key}: ${adviceOn(name, labels)}`);
}

export function checkClassNames({ cameras, model }: Settings, labels: string[]): void {
  wantedClasses(model.classes, labels);
  const faults = findUnknownClasses(cameras, model.classes, labels);
  if (faults.length > 0) throw new UserError('bad_config', faults.join('\n'));
}
