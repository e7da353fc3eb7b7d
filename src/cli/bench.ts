import { accessSync, constants, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { type Command, Option } from 'commander';
import { runBench } from '../bench/bench.js';
import type { Session } from '../bench/measure.js';
import { loadPictures, scenePictures } from '../bench/pictures.js';
import { asChart, asText } from '../bench/present.js';
import { verdict } from '../bench/verdict.js';
import { readClocks } from '../board/read-clocks.js';
import { MAX_CAMERAS, type Settings, WAKE_MODES } from '../config/settings.js';
import { EXIT_USAGE, messageOf, UserError } from '../errors.js';
import { type ModelFlags, numberBetween, withModelFlags } from './context.js';
import { type LocalDetector, withLocalDetector } from './local-detector.js';

interface BenchFlags extends ModelFlags {
  gapsMs: number[];
  gapKind: 'sleep' | 'busy';
  seconds: number;
  longSeconds?: number;
  cameras?: number;
  pictures?: string[];
  format: 'nv12' | 'bgr';
  wake?: Settings['latency']['wake'];
  json?: boolean;
  svg?: string;
}

function gapList(text: string): number[] {
  return [...new Set(text.split(',').map(numberBetween(0, 60_000)))].sort((a, b) => a - b);
}

/** Before the run, so that minutes of measuring are not lost to a typing error. */
function refuseUnusableFlags({ svg, format, pictures }: BenchFlags): void {
  if (format !== 'nv12' && !pictures)
    throw new UserError('--format needs --pictures: the test scene is NV12', EXIT_USAGE);
  try {
    if (svg !== undefined) accessSync(dirname(svg), constants.W_OK);
  } catch (error) {
    throw new UserError(`--svg: ${svg} cannot be written (${messageOf(error)}); choose another folder`, EXIT_USAGE);
  }
}

export function benchSession({ detector, settings, log }: LocalDetector): Session {
  return {
    detector,
    onProgress: log.info,
    async readClocks() {
      const { gpuMhz, cpuMhz, emcMhz } = await readClocks(settings.platform.root);
      return { gpu_mhz: gpuMhz, cpu_mhz: cpuMhz, emc_mhz: emcMhz };
    },
  };
}

async function bench(flags: BenchFlags): Promise<void> {
  refuseUnusableFlags(flags);
  await withLocalDetector(flags, { anyNetwork: true }, async (local) => {
    const { detector, settings, print } = local;
    const format = flags.format === 'bgr' ? 'BGR' : 'NV12';
    const report = await runBench(benchSession(local), {
      ...flags,
      pictures: flags.pictures ? await loadPictures(detector, flags.pictures, format) : scenePictures(detector),
      pictureSource: flags.pictures ? 'files' : 'test scene',
      busyGap: flags.gapKind === 'busy',
      wake: flags.wake ?? settings.latency.wake,
    });
    await print(flags.json ? JSON.stringify({ ...report, verdict: verdict(report) }) : asText(report));
    if (flags.svg !== undefined) writeFileSync(flags.svg, asChart(report));
  });
}

export function addBenchCommand(program: Command): void {
  withModelFlags(program.command('bench'))
    .description('measure latency against the gap between frames, remedy by remedy')
    .option('--gaps-ms <list>', 'the gaps to try', gapList, [0, 33, 100, 1000])
    .addOption(new Option('--gap-kind <kind>', 'what fills a gap').choices(['sleep', 'busy']).default('sleep'))
    .option('--seconds <seconds>', 'time for each remedy at each gap', numberBetween(0.01, 3600), 3)
    .option('--long-seconds <seconds>', 'add a long run, which shows creep', numberBetween(1, 86_400))
    .option(
      '--cameras <count>',
      'add a run of this many cameras at 30 frames a second',
      numberBetween(1, MAX_CAMERAS, 'whole number'),
    )
    .option('--pictures <files...>', 'pictures or videos to use as frames (default: the test scene)')
    .addOption(new Option('--format <format>', 'how the frames lie in memory').choices(['nv12', 'bgr']).default('nv12'))
    .addOption(new Option('--wake <mode>', 'the wake-up (default: latency.wake)').choices(['auto', ...WAKE_MODES]))
    .option('--json', 'print the report as JSON')
    .option('--svg <file>', 'write a chart')
    .action(bench);
}
