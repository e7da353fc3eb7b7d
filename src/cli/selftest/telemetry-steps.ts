import { readOverview } from '../../board/clocks/overview.js';
import { Feed } from '../../board/feed.js';
import { readFrequencies, readGpuLoadPct } from '../../board/jetson/frequencies.js';
import { parseCurrentMode } from '../../board/jetson/nvpmodel.js';
import { findPowerLayout, readOverCurrent, readRailsMw } from '../../board/jetson/power.js';
import { parseTegrastatsLine } from '../../board/jetson/tegrastats-line.js';
import { findThermalLayout, readThermal } from '../../board/jetson/thermal.js';
import { UserError } from '../../common/errors.js';
import { findProgram, runProgram } from '../../common/subprocess/programs.js';
import { Sysfs } from '../../common/sysfs.js';
import { joinParts } from '../../common/text.js';
import type { Board, Zone } from '../../common/types/board.js';
import { fail, NOT_A_JETSON, type Outcome, pass, skip, warn } from '../doctor/check.js';
import { REPORT_BUG, type StepContext } from './step.js';

const LINES = 5;
const INTERVAL_MS = 100;
const SILENCE_MS = 20_000;
/** The two readings are a moment apart, and a wrong sensor or unit is off by far more. */
const TOLERANCE_C = 10;

const isRoot = (): boolean => process.geteuid?.() === 0;
const missingNames = (readings: Record<string, unknown>): string[] =>
  Object.keys(readings).filter((name) => !readings[name]);

/**
 * The clock lock, the diagnosis and the thermal guard depend on the `needed` readings. Without the `wanted` ones, some
 * causes cannot be diagnosed.
 */
function outcomeOf(source: string, needed: string[], wanted: string[], detail: string): Outcome {
  if (needed.length > 0) return fail(`${source} gives no ${[...needed, ...wanted].join(', no ')}`, REPORT_BUG);
  return wanted.length > 0 ? warn(`${detail}; no ${wanted.join(', no ')}`, REPORT_BUG) : pass(detail);
}

/** The board's sysfs device names, which help to correct a path that was not found. */
async function deviceNames(sysfs: Sysfs): Promise<Record<string, string[]>> {
  const names = async (folder: string, file: string): Promise<string[]> =>
    (await sysfs.named(`sys/class/${folder}`, /./, file)).map(({ path, name }) => `${path} ${name}`.trim());
  return {
    devfreq: await names('devfreq', 'governor'),
    thermal: await names('thermal', 'type'),
    hwmon: await names('hwmon', 'name'),
  };
}

export async function readSysfs({ run: { settings, platform, env }, note }: StepContext): Promise<Outcome> {
  if (platform.kind !== 'jetson') return NOT_A_JETSON;
  const sysfs = new Sysfs(settings.platform.root);
  const [{ clocks, thermal, modes }, power] = await Promise.all([
    readOverview(sysfs.root, env),
    findPowerLayout(sysfs),
  ]);
  const [rails, overCurrent, gpuLoadPct, devices, query] = await Promise.all([
    readRailsMw(sysfs, power),
    readOverCurrent(sysfs, power),
    readGpuLoadPct(sysfs),
    deviceNames(sysfs),
    // Debian leaves sbin off an ordinary user's PATH.
    runProgram(['nvpmodel', '-q'], { ...env, PATH: `${env.PATH}:/usr/sbin` }),
  ]);
  note({ clocks, thermal, modes, rails, overCurrent, gpuLoadPct, devices, nvpmodel: query.output.trim().split('\n') });

  const queried = parseCurrentMode(query.output)?.name;
  if (queried && queried !== clocks.powerMode) {
    return fail(`the power mode reads as ${clocks.powerMode}, but nvpmodel says ${queried}`, REPORT_BUG);
  }
  const { cpu, gpu, emc } = clocks;
  const { tightest } = thermal;
  const needed = missingNames({
    'CPU clock': cpu.minMhz !== null && cpu.maxMhz,
    'GPU clock': gpu.minMhz !== null && gpu.maxMhz,
    'power mode': clocks.powerMode,
    'temperature with a throttle point': tightest,
  });
  const wanted = missingNames({
    'memory clock': emc.mhz || !isRoot(),
    'GPU load': gpuLoadPct !== null || platform.family === 'Thor',
    'rail-gating flag': clocks.gpuRailGating !== null,
    'cooling devices': thermal.throttled !== null,
    'power rails': Object.keys(rails).length,
    'over-current counters': overCurrent,
    'output from nvpmodel': queried,
  });
  const detail = joinParts(
    `power mode ${clocks.powerMode}`,
    `CPU ${cpu.minMhz} to ${cpu.maxMhz} MHz`,
    `GPU ${gpu.minMhz} to ${gpu.maxMhz} MHz`,
    `${tightest?.name} at ${tightest?.tempC.toFixed(1)} of ${tightest?.throttleC} °C`,
  );
  return outcomeOf('sysfs', needed, wanted, detail);
}

/** Runs tegrastats as the daemon does, so that a version that buffers its output is detected. */
async function printedLines({ run: { env }, signal, note }: StepContext): Promise<string[]> {
  const lines: string[] = [];
  note({ lines });
  let feed: Feed | undefined;
  try {
    return await new Promise((resolve, reject) => {
      signal.addEventListener('abort', () => reject(signal.reason));
      feed = new Feed({
        command: ['tegrastats', '--interval', String(INTERVAL_MS)],
        env,
        onFailure: (cause) => reject(new UserError('failed', cause)),
        firstRetryMs: SILENCE_MS,
        silenceMs: SILENCE_MS,
        onLine(line) {
          if (line.trim() && lines.length < LINES && lines.push(line) === LINES) resolve(lines);
          return parseTegrastatsLine(line) !== null;
        },
      });
      feed.start();
    });
  } finally {
    await feed?.stop();
  }
}

function differencesFromSysfs({ cpus, temps_c }: Board, coresOn: number, zones: Zone[]): string[] {
  const printedOn = cpus.filter(Boolean).length;
  return [
    ...(printedOn === 0 || printedOn === coresOn ? [] : [`${printedOn} cores are on, against ${coresOn}`]),
    ...zones
      .filter(({ name, tempC }) => Math.abs((temps_c[name] ?? tempC) - tempC) > TOLERANCE_C)
      .map(({ name, tempC }) => `${name} is at ${temps_c[name]} °C, against ${tempC}`),
  ];
}

export async function readTegrastats(context: StepContext): Promise<Outcome> {
  const { settings, platform, env } = context.run;
  if (platform.kind !== 'jetson') return NOT_A_JETSON;
  if (!findProgram('tegrastats', env)) return skip('tegrastats is not on PATH');
  const boards = (await printedLines(context)).flatMap((line) => parseTegrastatsLine(line)?.board ?? []);
  const board = boards.at(-1);
  if (!board || boards.length < LINES) {
    return fail(`${LINES - boards.length} of ${LINES} lines hold no reading that is understood`, REPORT_BUG);
  }
  context.note({ board });

  const sysfs = new Sysfs(settings.platform.root);
  const [{ cores }, { zones }] = await Promise.all([
    readFrequencies(sysfs),
    findThermalLayout(sysfs).then((layout) => readThermal(sysfs, layout)),
  ]);
  const differences = differencesFromSysfs(board, cores.filter(Boolean).length, zones);
  if (differences.length > 0) return fail(`it disagrees with sysfs: ${differences.join('; ')}`, REPORT_BUG);

  const [sensors, rails] = [board.temps_c, board.rails_mw].map((named) => Object.keys(named).length);
  const needed = missingNames({ memory: board.ram_total_mb, cores: board.cpus.length, temperature: sensors });
  const wanted = isRoot() ? missingNames({ 'GPU clock': boards.some(({ gpu_mhz }) => gpu_mhz !== null), rails }) : [];
  const detail = `${LINES} lines, with ${board.cpus.length} cores, ${sensors} temperatures and ${rails} rails`;
  return outcomeOf('tegrastats', needed, wanted, detail);
}
