import { ClockCommands } from '../../dist/board/clocks/commands.js';
import { BoardMonitor } from '../../dist/board/monitor.js';
import { defaultSettings } from '../../dist/config/load.js';
import { until } from '../support/wait.js';

const FAST_MS = 50;

/** For a command that must see this board and no other. */
export const envOf = ({ env }) => ({ PATH: env.PATH, STEADYFRAME_PLATFORM__ROOT: env.STEADYFRAME_PLATFORM__ROOT });

export function recordingLog() {
  const lines = [];
  const writer = (level) => (message) => lines.push(`${level}: ${message}`);
  const log = Object.fromEntries(['error', 'warn', 'info', 'debug'].map((level) => [level, writer(level)]));
  return {
    ...log,
    lines,
    saw: (pattern) => until(`a log line like ${pattern}`, () => lines.find((line) => pattern.test(line))),
  };
}

/** The clock commands in this process, which takes no root on a simulated board. */
export function clockCommands(board, { hooks, ...changes } = {}) {
  const { clocks } = defaultSettings({ env: {} });
  const settings = { ...clocks, ...changes, hooks: { ...clocks.hooks, ...hooks } };
  const log = recordingLog();
  const printed = [];
  const platform = board.kernel ? 'jetson' : 'discrete';
  const commands = new ClockCommands({
    root: board.root,
    platform,
    settings,
    env: board.env,
    log,
    print: (line) => printed.push(line),
  });
  return Object.assign(commands, { log, printed });
}

/** `clocks hold`, checking far more often than it does in service. */
export function startHold(t, board, settings) {
  const commands = clockCommands(board, settings);
  const stopper = new AbortController();
  const ended = commands.hold(stopper.signal, FAST_MS);
  const stop = () => {
    stopper.abort();
    return ended;
  };
  t.teardown(stop);
  const checkedAtMs = () => JSON.parse(board.tree.read('run/steadyframe-clocks/status.json')).atMs;
  const checks = async (count) => {
    for (let check = 0; check < count; check++) {
      const last = checkedAtMs();
      await until('another check', () => checkedAtMs() > last);
    }
  };
  return { log: commands.log, stop, checks };
}

export function startMonitor(t, board, options = {}) {
  const log = recordingLog();
  let latest = null;
  const monitor = new BoardMonitor({
    root: board.root,
    stateDir: board.folder,
    env: board.env,
    intervalMs: FAST_MS,
    log,
    onReading(reading) {
      latest = reading;
    },
    ...options,
  });
  monitor.start();
  t.teardown(() => monitor.stop());
  const reading = (what, isIt) => until(what, () => latest && isIt(latest) && latest);
  return { monitor, log, reading };
}

export function isRunning(pid) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}
