import { figure, find, setChildren, setText, showState } from './dom.js';
import { quantity, UNKNOWN } from './format.js';

/** @import { Health } from '../../src/common/types/health.js' */
/** @import { PageState } from '../../src/outputs/http/page-api.js' */
/** @import { Tone } from './dom.js' */
/** @import { History } from './history.js' */

/** @typedef {[value: string, note: string, tone?: Tone]} Figure */

const NEAR_THROTTLE_C = 5;

/** @param {Health} health */
function clockNote({ clocks: { locked, power_mode }, board }) {
  if (locked === null) return board.gpu_mhz === null ? 'not reported' : '';
  return [locked ? 'locked' : 'not locked', power_mode].filter(Boolean).join(', ');
}

/** @type {(history: History) => Figure} */
function temperatureFigure({ sensor, samples }) {
  const tempC = samples.at(-1)?.[4] ?? null;
  if (!sensor) return [UNKNOWN, 'not reported'];
  if (sensor.throttleC === null) return [quantity(tempC, '°C'), sensor.name];
  const tone = tempC !== null && tempC > sensor.throttleC - NEAR_THROTTLE_C ? 'warn' : undefined;
  return [quantity(tempC, '°C'), `throttles at ${sensor.throttleC} °C`, tone];
}

/** @type {(health: Health, history: History) => Record<string, Figure>} */
function figuresOf(health, history) {
  const { latency_ms: latency, mqtt, outbox, memory_mb: memory, board } = health;
  const cameras = Object.values(health.cameras);
  const rates = cameras.flatMap(({ fps }) => fps ?? []);
  const fps = rates.length > 0 ? rates.reduce((sum, rate) => sum + rate) : null;
  const streaming = cameras.filter(({ state }) => state === 'streaming').length;
  const baseline = latency.baseline === null ? 'no baseline yet' : `baseline ${quantity(latency.baseline, 'ms')}`;
  const waiting = `${outbox.waiting} ${outbox.waiting === 1 ? 'event waiting' : 'events waiting'}`;
  return {
    'Latency, p50': [quantity(latency.p50, 'ms'), baseline],
    Frames: [quantity(fps, 'fps'), `${streaming} of ${cameras.length} streaming`],
    'GPU clock': [quantity(board.gpu_mhz, 'MHz'), clockNote(health)],
    Temperature: temperatureFigure(history),
    Memory: [quantity(memory.daemon + (memory.vision ?? 0), 'MB'), `daemon ${quantity(memory.daemon, 'MB')}`],
    Broker: mqtt.connected ? ['connected', waiting] : ['unreachable', waiting, 'bad'],
  };
}

/**
 * Updates the header and the row of figures.
 * @type {(state: PageState, history: History) => void}
 */
export function showSummary({ device, health, signedIn }, history) {
  const { state, version, model, backend, engine, paused } = health;
  const shownState = paused ? 'paused' : state;
  const running = model ? `${model.name} on ${backend}` : 'loading the model';
  const about = [running, engine?.state === 'building' && 'building an engine', `steadyframe ${version}`];
  document.title = `${shownState} · ${device}`;
  setText(find('#device'), device);
  setText(find('#about'), about.filter(Boolean).join(' · '));
  showState(find('#state'), shownState);
  find('#sign-out').hidden = !signedIn;
  setChildren(
    find('#figures'),
    Object.entries(figuresOf(health, history)).map(([title, [value, note, tone]]) =>
      figure({ class: 'card', 'data-tone': tone }, title, value, note),
    ),
  );
}
