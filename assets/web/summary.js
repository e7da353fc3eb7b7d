import { figure, setChildren, setText, showState } from './dom.js';
import { quantity, UNKNOWN } from './words.js';

const NEAR_THROTTLE_C = 5;

function clockNote({ clocks: { locked, power_mode }, board }) {
  if (locked === null) return board.gpu_mhz === null ? 'not reported' : '';
  return [locked ? 'locked' : 'not locked', power_mode].filter(Boolean).join(', ');
}

function heat({ sensor, samples }) {
  const tempC = samples.at(-1)?.[4];
  if (!sensor) return [UNKNOWN, 'not reported'];
  if (sensor.throttleC === null) return [quantity(tempC, '°C'), sensor.name];
  const tone = tempC > sensor.throttleC - NEAR_THROTTLE_C ? 'warn' : undefined;
  return [quantity(tempC, '°C'), `throttles at ${sensor.throttleC} °C`, tone];
}

function figuresOf(health, past) {
  const { latency_ms: latency, mqtt, outbox, memory_mb: memory, board } = health;
  const cameras = Object.values(health.cameras);
  const rates = cameras.flatMap(({ fps }) => fps ?? []);
  const fps = rates.length > 0 ? rates.reduce((sum, rate) => sum + rate) : null;
  const streaming = cameras.filter(({ state }) => state === 'streaming').length;
  const baseline = latency.baseline === null ? 'no baseline yet' : `baseline ${quantity(latency.baseline, 'ms')}`;
  const waiting = `${outbox.waiting} ${outbox.waiting === 1 ? 'event waits' : 'events wait'}`;
  return {
    'Latency, p50': [quantity(latency.p50, 'ms'), baseline],
    Frames: [quantity(fps, 'fps'), `${streaming} of ${cameras.length} streaming`],
    'GPU clock': [quantity(board.gpu_mhz, 'MHz'), clockNote(health)],
    Temperature: heat(past),
    Memory: [quantity(memory.daemon + (memory.vision ?? 0), 'MB'), `daemon ${quantity(memory.daemon, 'MB')}`],
    Broker: mqtt.connected ? ['connected', waiting] : ['away', waiting, 'bad'],
  };
}

/** The header and the row of figures. */
export function showSummary({ device, health, signedIn }, past) {
  const { state, version, model, backend, engine, paused } = health;
  const shown = paused ? 'paused' : state;
  const runs = model ? `${model.name} on ${backend}` : 'loading the model';
  const about = [runs, engine?.state === 'building' && 'building an engine', `steadyframe ${version}`];
  document.title = `${shown} · ${device}`;
  setText(document.getElementById('device'), device);
  setText(document.getElementById('about'), about.filter(Boolean).join(' · '));
  showState(document.getElementById('state'), shown);
  document.getElementById('sign-out').hidden = !signedIn;
  setChildren(
    document.getElementById('figures'),
    Object.entries(figuresOf(health, past)).map(([title, [value, note, tone]]) =>
      figure({ class: 'card', 'data-tone': tone }, title, value, note),
    ),
  );
}
