import { CameraCard } from './camera.js';
import { ask, sleep, untilShown } from './daemon.js';
import { setText, showState } from './dom.js';
import { showEvents, showFindings } from './lists.js';
import { Past } from './past.js';
import { showSummary } from './summary.js';
import { Timeline } from './timeline.js';
import { clockTime } from './words.js';

const INTERVAL_MS = 1000;

const byId = (id) => document.getElementById(id);
const timeline = new Timeline(byId('timeline'));
const past = new Past();
const cards = new Map();
let answeredMs = null;

function showCameras({ cameras, health }) {
  for (const [name, card] of cards) {
    if (cameras.some((camera) => camera.name === name)) continue;
    card.remove();
    cards.delete(name);
  }
  for (const camera of cameras) {
    if (!cards.has(camera.name)) cards.set(camera.name, new CameraCard(camera.name, byId('cameras')));
    cards.get(camera.name).update({ ...camera, health: health.cameras[camera.name] });
  }
}

function showLost(isLost) {
  document.body.classList.toggle('is-lost', isLost);
  byId('lost').hidden = !isLost;
  if (!isLost) return;
  showState(byId('state'), 'lost');
  setText(byId('lost-since'), answeredMs ? `This is how things were at ${clockTime(answeredMs)}.` : '');
  document.title = `lost · ${byId('device').textContent}`;
  for (const card of cards.values()) card.onDaemonLost();
}

function show(state) {
  answeredMs = Date.now();
  past.add(state);
  showSummary(state, past);
  showCameras(state);
  showFindings(byId('findings').querySelector('ol'), past, state.health.findings);
  showEvents(byId('events').querySelector('ol'), past);
  timeline.update(past, state.health.latency_ms.baseline);
}

byId('sign-out').addEventListener('click', () => ask('sign-out', { method: 'POST' }).then(() => location.reload()));

for (;;) {
  await untilShown();
  const state = await ask(`state?${past.query()}`)
    .then((response) => response.json())
    .catch(() => null);
  showLost(!state);
  if (state) show(state);
  await sleep(INTERVAL_MS);
}
