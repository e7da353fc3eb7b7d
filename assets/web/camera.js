import { ask, Refusal, sleep, untilShown } from './daemon.js';
import { figure, fromTemplate, setChildren, setText, showState } from './dom.js';
import { Editor } from './editor.js';
import { Overlay } from './overlay.js';
import { listed, quantity, total, UNKNOWN } from './words.js';

const MAX_FPS = 10;
/** Over all the cameras in view, so that the device's work does not grow with their number. */
const MAX_TOTAL_FPS = 16;
/** A browser has six connections to a host, and the page's state must always get one. */
const MAX_AT_ONCE = 4;
const RETRY_MS = 1000;
const WIDTHS = [320, 480, 640, 960, 1280];

const NOTICES = {
  connecting: 'Connecting to the camera',
  lost: 'Camera lost',
  paused: 'Paused',
  ended: 'The file has ended',
};

const inView = new Set();
let asking = 0;

function occupancyFigure(kind, name, count) {
  const [value, note] = count ? [String(total(count)), listed(count)] : [UNKNOWN, 'unknown'];
  return figure({ class: kind, title: note }, name, value, note);
}

function lineFigure(name, crossed) {
  if (!crossed) return occupancyFigure('lines', name, null);
  const title = `in: ${listed(crossed.in) || 0}\nout: ${listed(crossed.out) || 0}`;
  return figure(
    { class: 'lines', title },
    name,
    `${total(crossed.in)} in · ${total(crossed.out)} out`,
    'crossings so far',
  );
}

function countFigures({ objects, zones, lines }, shapes) {
  return [
    occupancyFigure('in-view', 'In view', objects),
    ...Object.keys(shapes.zones).map((name) => occupancyFigure('zones', name, zones?.[name])),
    ...Object.keys(lines ?? shapes.lines).map((name) => lineFigure(name, lines?.[name])),
  ];
}

/** One camera's picture and counts. It asks for a picture only when it has shown the last, and can be seen. */
export class CameraCard {
  #camera = null;
  #editor = null;
  #isLive = false;
  #request = null;

  constructor(name, parent) {
    this.name = name;
    this.element = fromTemplate('camera');
    this.part = (selector) => this.element.querySelector(selector);
    this.overlay = new Overlay(this.part('.overlay'));
    this.part('h2').textContent = name;
    this.part('a').href = `cameras/${encodeURIComponent(name)}/snapshot.jpg?annotated=true`;
    this.part('.draw').addEventListener('click', () => this.#toggleEditor());
    this.watcher = new IntersectionObserver((entries) =>
      inView[entries.at(-1).isIntersecting ? 'add' : 'delete'](this),
    );
    this.watcher.observe(this.part('.stage'));
    parent.append(this.element);
    void this.#follow();
  }

  update(camera) {
    const { state, fps, error, mode } = camera.health;
    this.#camera = camera;
    this.#isLive = state === 'streaming';
    showState(this.part('.pill'), state);
    const rate = mode === 'trigger' ? 'on trigger' : quantity(fps, 'fps');
    setText(this.part('.rate'), this.#isLive ? rate : '');
    if (!this.#isLive) this.#showNotice(NOTICES[state], error);
    this.#showCounts(camera.counts);
    this.#editor?.followConfig();
    if (!this.#isEditing()) this.overlay.showShapes(this.#configured());
  }

  onDaemonLost() {
    this.#isLive = false;
    this.#request?.abort();
    showState(this.part('.pill'), 'unknown');
    setText(this.part('.rate'), '');
    this.#showNotice('No live picture', 'The daemon does not answer.');
  }

  remove() {
    this.watcher.disconnect();
    inView.delete(this);
    this.element.remove();
  }

  #configured() {
    return Object.entries(this.#camera.shapes).flatMap(([kind, named]) =>
      Object.entries(named).map(([name, { points, ...settings }]) => ({ kind, name, points, settings })),
    );
  }

  #isEditing() {
    return this.element.classList.contains('is-editing');
  }

  #toggleEditor() {
    const isEditing = this.element.classList.toggle('is-editing');
    this.part('.draw').setAttribute('aria-pressed', isEditing);
    this.#editor ??= new Editor(this.name, this.overlay, this.element, () => this.#configured());
    if (isEditing) {
      this.#editor.open();
      this.element.scrollIntoView();
    } else {
      this.#editor.close();
      this.overlay.showShapes(this.#configured());
    }
  }

  #showCounts(counts) {
    this.overlay.counts = counts;
    setChildren(this.part('.counts'), counts ? countFigures(counts, this.#camera.shapes) : []);
  }

  /** With a notice, the last picture is dimmed and loses its boxes. */
  #showNotice(title, reason) {
    this.part('.notice').hidden = !title;
    this.element.classList.toggle('is-stale', Boolean(title));
    if (!title) return;
    setText(this.part('.notice strong'), title);
    setText(this.part('.notice span'), reason ?? '');
    this.overlay.showObjects(null);
  }

  async #follow() {
    while (this.element.isConnected) {
      await untilShown();
      if (!this.#isLive || !inView.has(this) || asking >= MAX_AT_ONCE) {
        await sleep(100);
        continue;
      }
      const turn = sleep(1000 * Math.max(1 / MAX_FPS, inView.size / MAX_TOTAL_FPS));
      asking++;
      try {
        await this.#showNextFrame().finally(() => asking--);
      } catch (error) {
        if (this.#isLive)
          this.#showNotice('No picture', error instanceof Refusal ? error.message : 'The connection broke.');
        await sleep(RETRY_MS);
      }
      await turn;
    }
  }

  async #showNextFrame() {
    const canvas = this.part('canvas');
    const wanted = canvas.clientWidth * Math.min(devicePixelRatio, 1.5);
    const width = WIDTHS.find((step) => step >= wanted) ?? WIDTHS.at(-1);
    // A slow camera may take its time, and the daemon ends the wait.
    this.#request = new AbortController();
    const { signal } = this.#request;
    const parts = await (await ask(`frame/${encodeURIComponent(this.name)}?max_width=${width}`, { signal })).formData();
    const picture = await createImageBitmap(parts.get('picture'));
    const { body, counts } = JSON.parse(parts.get('result'));
    Object.assign(canvas, { width: picture.width, height: picture.height });
    this.element.style.setProperty('--aspect', picture.width / picture.height);
    canvas.getContext('bitmaprenderer').transferFromImageBitmap(picture);
    if (!this.#isLive) return;
    this.#showNotice(null);
    this.#showCounts(counts);
    this.overlay.showObjects(body);
  }
}
