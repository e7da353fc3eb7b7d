import { fetchState, signOut, sleep, untilVisible } from './api.js';
import { CameraCard } from './camera.js';
import { find, setText, showState } from './dom.js';
import { clockTime } from './format.js';
import { History } from './history.js';
import { showEvents, showFindings } from './lists.js';
import { showSummary } from './summary.js';
import { Timeline } from './timeline.js';

/** @import { PageState } from '../../src/outputs/http/page-api.js' */

const INTERVAL_MS = 1000;

const timeline = new Timeline(find('#timeline'));
const history = new History();
/** @type {Map<string, CameraCard>} */
const cards = new Map();
/** @type {number | null} */
let lastResponseMs = null;

/** @param {PageState} state */
function showCameras({ cameras, health }) {
  for (const [name, card] of cards) {
    if (cameras.some((camera) => camera.name === name)) continue;
    card.remove();
    cards.delete(name);
  }
  for (const camera of cameras) {
    const card = cards.get(camera.name) ?? new CameraCard(camera, find('#cameras'));
    cards.set(camera.name, card);
    const cameraHealth = health.cameras[camera.name];
    if (cameraHealth) card.update(camera, cameraHealth);
  }
}

/** @param {boolean} isLost */
function showLost(isLost) {
  document.body.classList.toggle('is-lost', isLost);
  find('#lost').hidden = !isLost;
  if (!isLost) return;
  showState(find('#state'), 'lost');
  setText(find('#lost-since'), lastResponseMs ? `The page shows the state at ${clockTime(lastResponseMs)}.` : '');
  document.title = `lost · ${find('#device').textContent}`;
  for (const card of cards.values()) card.onDaemonLost();
}

/** @param {PageState} state */
function show(state) {
  lastResponseMs = Date.now();
  history.add(state);
  showSummary(state, history);
  showCameras(state);
  showFindings(find('#findings ol'), history, state.health.findings);
  showEvents(find('#events ol'), history);
  timeline.update(history, state.health.latency_ms.baseline);
}

find('#sign-out').addEventListener('click', signOut);

for (;;) {
  await untilVisible();
  const state = await fetchState(history.query()).catch(() => null);
  showLost(!state);
  if (state) show(state);
  await sleep(INTERVAL_MS);
}
