import { joinParts } from '../../common/text.js';
import type { CameraProblems } from '../../common/types/cameras.js';
import type { CameraHealth } from '../../common/types/health.js';
import { defaultSettings } from '../../config/load.js';
import type { CameraSettings } from '../../config/settings.js';
import { modelLocation } from '../../models/catalogue.js';
import { fingerprintsOf } from '../../outputs/status-socket/protocol.js';
import { usesNvmm, type ZeroCopyReport } from '../../vision/capture/zero-copy.js';
import { isBuilt } from '../../vision/networks/gpu-modules.js';
import { type Check, fail, failWith, NO_CONFIG, type Outcome, pass, type Subject, skip, warn } from './check.js';
import { runTrial } from './trial.js';

/** A camera's own time-outs, for each of its routes, come well before this. */
export const CAMERAS_TIMEOUT_MS = 90_000;

const TRY_DEMO = 'try the source with `steadyframe demo SOURCE`, whose log says more';
const STOP_ZERO_COPY = 'set zero_copy: false for this camera';

/** For a camera that gives frames. */
function withZeroCopy(detail: string, status: ZeroCopyReport | null, mayQuote: boolean): Outcome {
  if (status?.problem?.fix) return warn(`${detail}, copying, as ${status.problem.cause}`, status.problem.fix);
  if (status?.state !== 'failed') return pass(joinParts(detail, usesNvmm(status) && 'zero-copy works'));
  return warn(
    `${detail}, copying, as zero-copy failed${mayQuote && status.problem ? `: ${status.problem.cause}` : ''}`,
    `a restart tries it again; to do without it, ${STOP_ZERO_COPY}`,
  );
}

function asDaemonSeesIt(
  { state, fps, decoder, zero_copy }: CameraHealth,
  problems: CameraProblems | undefined,
  mayQuote: boolean,
): Outcome {
  if (state === 'streaming') {
    return withZeroCopy(
      joinParts('streaming', fps !== null && `${fps} fps`, decoder, 'says the daemon'),
      zero_copy && { state: zero_copy.state, problem: problems?.zero_copy ?? null },
      mayQuote,
    );
  }
  if (state === 'connecting') return warn('the daemon is still connecting to it', 'run this again in half a minute');
  if (state !== 'lost') return skip(`${state}, says the daemon`);
  return mayQuote && problems?.lost
    ? fail(problems.lost.cause, problems.lost.fix ?? TRY_DEMO)
    : fail('lost, says the daemon', '`steadyframe status` says why');
}

/** With the built-in model, so that a fault in the user's does not hide the cameras. */
async function open(cameras: Record<string, CameraSettings>, stateDir: string): Promise<Map<string, Outcome>> {
  const names = Object.keys(cameras);
  if (names.length === 0) return new Map();
  const modelSettings = defaultSettings({ env: { STATE_DIRECTORY: stateDir } }).model;
  // Cameras that expect a GPU try zero-copy, though this model stays on the CPU.
  const engine = {
    file: null,
    reason: 'only the cameras are checked',
    pending: isBuilt('tensorrt') || isBuilt('torch'),
  };
  const setup = { model: modelLocation('test-scene', stateDir), modelSettings, engine, cameras, stateDir };
  const trial = await runTrial(setup, CAMERAS_TIMEOUT_MS);
  const outcomeOf = (name: string): Outcome => {
    const report = trial.cameras.get(name);
    const zeroCopy = trial.zeroCopy.get(name) ?? null;
    if (!report) {
      return failWith(trial.failure ?? '', usesNvmm(zeroCopy) ? `${STOP_ZERO_COPY}, and run this again` : TRY_DEMO);
    }
    if (report.state === 'streaming') {
      return withZeroCopy(joinParts(`gives ${report.width}x${report.height} frames`, report.decoder), zeroCopy, true);
    }
    if (report.state === 'lost') return fail(report.problem.cause, report.problem.fix ?? TRY_DEMO);
    return fail('it ended before its first frame', TRY_DEMO);
  };
  return new Map(names.map((name) => [name, outcomeOf(name)]));
}

/** A camera is exclusive, so one whose source a daemon has, under whatever name, is never opened. */
export async function checkCameras({ settings, hasConfig, daemon, isDaemonStuck }: Subject): Promise<Check[]> {
  const named = (name: string, outcome: Outcome): Check => ({ name: `camera ${name}`, ...outcome });
  if (isDaemonStuck) return [{ name: 'cameras', ...skip('a daemon that does not answer may have them open') }];
  if (!hasConfig) {
    // Without the config there is no telling which words of an error are private.
    const seen = Object.entries(daemon?.health?.cameras ?? {});
    if (seen.length === 0) return [{ name: 'cameras', ...NO_CONFIG }];
    return seen.map(([name, camera]) => named(name, asDaemonSeesIt(camera, daemon?.camera_problems?.[name], false)));
  }
  const ours = fingerprintsOf(settings).cameras;
  const theirs = daemon?.fingerprints.cameras ?? {};
  const daemonsNameFor = (name: string): string | undefined =>
    [name, ...Object.keys(theirs)].find((candidate) => theirs[candidate] === ours[name]);
  const free = Object.entries(settings.cameras).filter(([name]) => daemonsNameFor(name) === undefined);
  const opened = await open(Object.fromEntries(free), settings.state_dir);
  return Object.keys(settings.cameras).map((name) => {
    const daemonsName = daemonsNameFor(name) ?? '';
    const seen = daemon?.health?.cameras[daemonsName];
    return named(
      name,
      opened.get(name) ??
        (seen
          ? asDaemonSeesIt(seen, daemon?.camera_problems?.[daemonsName], true)
          : skip('the daemon is about to open it')),
    );
  });
}
