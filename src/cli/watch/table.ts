import { joinParts, printable } from '../../common/text.js';
import { describeDuration } from '../../common/time.js';
import { DEVICE_STATES, type DeviceState, type DeviceView, MAX_DEVICES } from './fleet.js';
import { clip, widthOf } from './text-width.js';

const GAP = '  ';
const UNKNOWN = '-';
const LEAST_FOR_FINDINGS = 16;
const LEAST_FOR_DEVICE = 12;
const MOST_LINES_OF_TROUBLE = 3;

export interface Picture {
  /** Which broker, and when. */
  title: string;
  trouble: string | null;
  prefix: string;
  devices: DeviceView[];
  ignored: number;
}

export interface Viewport {
  columns: number;
  rows: number;
  /** The devices that are scrolled out at the top. */
  skipped: number;
  colour: boolean;
}

export const UNLIMITED: Viewport = { columns: Infinity, rows: Infinity, skipped: 0, colour: false };

interface Column {
  heading: string;
  cell(device: DeviceView): string | null | undefined;
  isFigure?: true;
}

const COLUMNS: Column[] = [
  { heading: 'DEVICE', cell: ({ id }) => id },
  { heading: 'STATE', cell: ({ state }) => state },
  { heading: 'CAMERAS', isFigure: true, cell: ({ health }) => health && `${health.streaming}/${health.cameras}` },
  { heading: 'FPS', isFigure: true, cell: ({ health }) => health?.fps?.toFixed(1) },
  { heading: 'P50 MS', isFigure: true, cell: ({ health }) => health?.p50Ms?.toFixed(1) },
  { heading: 'P99 MS', isFigure: true, cell: ({ health }) => health?.p99Ms?.toFixed(1) },
  { heading: 'BASELINE', isFigure: true, cell: ({ health }) => health?.baselineMs?.toFixed(1) },
  { heading: 'AGE', isFigure: true, cell: ({ ageS }) => (ageS === null ? null : describeDuration(ageS)) },
];
const FIRST_TO_GO = ['BASELINE', 'CAMERAS', 'P99 MS', 'AGE'];

const [BOLD, RED, GREEN, YELLOW] = [1, 31, 32, 33];
const COLOURS: Partial<Record<DeviceState, number>> = {
  failing: RED,
  offline: RED,
  stale: YELLOW,
  unreadable: YELLOW,
  degraded: YELLOW,
  ok: GREEN,
};

function findingsOf({ health }: DeviceView): string {
  if (!health) return '';
  const more = health.findingCount - health.findings.length;
  return joinParts(...health.findings, more > 0 && `${more} more`);
}

function summaryOf({ devices, prefix, ignored, trouble }: Picture): string {
  const counts = DEVICE_STATES.map((wanted) => {
    const { length } = devices.filter(({ state }) => state === wanted);
    return length > 0 && `${length} ${wanted}`;
  });
  const found =
    devices.length === 0
      ? trouble === null && `no device under ${prefix}/; if they use another prefix, give --topic-prefix`
      : `${devices.length} ${devices.length === 1 ? 'device' : 'devices'}: ${joinParts(...counts)}`;
  return [
    found,
    devices.length >= MAX_DEVICES && 'no more can be followed',
    ignored > 0 && `messages ignored: ${ignored}`,
  ]
    .filter(Boolean)
    .join('; ');
}

/** A trouble ends in its fix, which clipping would cut off. */
function wrap(text: string, columns: number): string[] {
  const lines: string[] = [];
  for (const word of text.split(' ')) {
    const last = lines.at(-1);
    const joins =
      last !== undefined && (widthOf(`${last} ${word}`) <= columns || lines.length >= MOST_LINES_OF_TROUBLE);
    lines.push(joins ? `${lines.pop()} ${word}` : word);
  }
  return lines;
}

/** The heading, then a line for each device. In a narrow window the lesser columns go, and then long names shrink. */
function tableOf(devices: DeviceView[], columns: number): string[] {
  let shown = COLUMNS.map((column) => {
    const cells = [column.heading, ...devices.map((device) => printable(column.cell(device) ?? UNKNOWN))];
    return { ...column, cells, width: Math.max(...cells.map(widthOf)) };
  });
  const excess = (): number => shown.reduce((sum, { width }) => sum + width + GAP.length, LEAST_FOR_FINDINGS) - columns;
  for (const heading of FIRST_TO_GO) if (excess() > 0) shown = shown.filter((column) => column.heading !== heading);
  const [names] = shown;
  if (names && excess() > 0) names.width = Math.max(Math.min(names.width, LEAST_FOR_DEVICE), names.width - excess());

  return ['FINDINGS', ...devices.map(findingsOf)].map((findings, row) => {
    const cells = shown.map(({ cells, width, isFigure }) => {
      const text = clip(cells[row] ?? '', width);
      const padding = ' '.repeat(width - widthOf(text));
      return isFigure ? padding + text : text + padding;
    });
    return [...cells, findings].join(GAP).trimEnd();
  });
}

/** The lines to show, safe to print and within the viewport. Also gives how far it really is scrolled. */
export function draw(picture: Picture, viewport: Viewport): { lines: string[]; skipped: number } {
  const { columns, rows, colour } = viewport;
  const { title, trouble, devices } = picture;
  const line = (text: string, style?: number): string => {
    const fitted = clip(printable(text), columns);
    return colour && style ? `\x1b[${style}m${fitted}\x1b[0m` : fitted;
  };
  const top = [
    line(title),
    ...(trouble === null ? [] : wrap(trouble, columns).map((text) => line(text, RED))),
    line(summaryOf(picture)),
  ].filter(Boolean);

  const fitsWhole = top.length + 1 + devices.length <= rows;
  const room = fitsWhole ? devices.length : Math.max(0, rows - top.length - 2);
  const skipped = Math.max(0, Math.min(viewport.skipped, devices.length - room));
  const visible = devices.slice(skipped, skipped + room);
  const styles = [BOLD, ...visible.map(({ state }) => COLOURS[state])];
  const table = visible.length > 0 ? tableOf(visible, columns).map((text, row) => line(text, styles[row])) : [];
  const position = `${skipped + 1} to ${skipped + room} of ${devices.length}; scroll with the arrow and page keys`;
  const bottom = fitsWhole || room === 0 ? [] : [line(position)];
  return { lines: [...top, ...table, ...bottom].slice(0, rows), skipped };
}
