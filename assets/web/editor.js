import { ask, Refusal } from './daemon.js';
import { choices, fromTemplate, html, setText } from './dom.js';
import { fromConfig, mergeReload, noteVersion } from './merge.js';
import { KIND_NAMES, Sketch } from './sketch.js';

const CORNERS = 'Click or tap each corner, then the first again. Drag a corner to move it.';
const HINTS = {
  zones: `A zone counts the objects that stand in it: the dot under a box is what counts. ${CORNERS}`,
  lines: 'A line counts the objects that cross it, and its arrow points in. Click or tap both ends, or drag.',
  masks: `A mask hides the objects that stand in it. ${CORNERS}`,
};

/** Turns what is drawn into YAML. The daemon judges the shapes by the config's own rules, and changes nothing. */
export class Editor {
  #opened = null;
  #rows = new Map();
  /** The config's shapes that the drawing is based on. */
  #base = [];
  #checks = 0;

  /** `configured` gives the shapes that the daemon has now. */
  constructor(camera, overlay, parent, configured) {
    Object.assign(this, { camera, overlay, parent, configured });
    this.element = fromTemplate('editor');
    this.part = (selector) => this.element.querySelector(selector);
    this.sketch = new Sketch(overlay, (isComplete) => this.#onChange(isComplete));
    this.chooseKind = choices(this.part('.choices'), (kind) => {
      this.sketch.kind = kind;
      setText(this.part('.hint'), HINTS[kind]);
      this.sketch.cancel();
    });
    this.part('.context').textContent = `cameras:\n  ${camera}:\n`;
    this.part('.undo').addEventListener('click', () => this.sketch.undo());
    this.part('.finish').addEventListener('click', () => this.sketch.finish());
    this.part('.reset').addEventListener('click', () => this.#startOver());
    this.part('.copy').addEventListener('click', () => this.#copy());
  }

  /** What was drawn before it was closed is still there. */
  open() {
    this.#opened = new AbortController();
    this.parent.append(this.element);
    this.sketch.listen(this.#opened.signal);
    document.addEventListener('keydown', (event) => this.#onKey(event), { signal: this.#opened.signal });
    this.followConfig();
    this.chooseKind(this.sketch.kind);
  }

  close() {
    this.#opened.abort();
    this.element.remove();
  }

  /** The YAML replaces whole sections, so it has to hold whatever a reload has brought into them. */
  followConfig() {
    const configured = this.configured();
    if (JSON.stringify(configured) === JSON.stringify(this.#base)) return;
    this.sketch.shapes = mergeReload(this.sketch.shapes, this.#base, configured);
    this.#base = configured;
    if (!this.#opened.signal.aborted) this.#onChange(true);
  }

  #startOver() {
    this.sketch.shapes = this.#base.map(fromConfig);
    this.sketch.cancel();
  }

  #onKey(event) {
    const action = { Enter: 'finish', Escape: 'cancel', Backspace: 'undo' }[event.key];
    if (!action || !this.sketch.draft || event.target.matches('input')) return;
    event.preventDefault();
    this.sketch[action]();
  }

  #onChange(isComplete) {
    const { draft } = this.sketch;
    this.part('.undo').disabled = !draft;
    this.part('.finish').disabled = !draft || draft.points.length < 3;
    this.#draw();
    if (!isComplete) return;
    this.#listShapes();
    void this.#check();
  }

  #draw() {
    const { shapes, draft } = this.sketch;
    if (!this.#opened.signal.aborted) this.overlay.showShapes(draft ? [...shapes, draft] : shapes, true);
  }

  /** Rows are kept, so that a name can be typed without losing the focus. */
  #listShapes() {
    const { shapes } = this.sketch;
    for (const [shape, row] of this.#rows) {
      if (shapes.includes(shape)) continue;
      row.remove();
      this.#rows.delete(shape);
    }
    for (const shape of shapes) {
      if (!this.#rows.has(shape)) this.#rows.set(shape, this.part('.shape-list').appendChild(this.#row(shape)));
      const field = this.#rows.get(shape).querySelector('input');
      if (field.value.trim() !== shape.name) field.value = shape.name;
    }
  }

  #row(shape) {
    const { sketch } = this;
    const kind = KIND_NAMES[shape.kind];
    const changing = (node, type, change) => {
      node.addEventListener(type, () => {
        change(node);
        this.#onChange(true);
      });
      return node;
    };
    const button = (label, change) => changing(html('button', { type: 'button' }, label), 'click', change);
    const field = html('input', { value: shape.name, 'aria-label': `Name of the ${kind}`, autocapitalize: 'off' });
    return html(
      'li',
      { class: shape.kind },
      html('span', { class: 'kind quiet' }, kind),
      changing(field, 'input', ({ value }) => Object.assign(shape, { name: value.trim() })),
      shape.kind === 'lines' && button('Reverse', () => shape.points.reverse()),
      button('Remove', () => sketch.shapes.splice(sketch.shapes.indexOf(shape), 1)),
      html('p', { class: 'problem', role: 'alert' }),
    );
  }

  async #check() {
    const [check, shapes] = [++this.#checks, [...this.sketch.shapes]];
    this.element.setAttribute('aria-busy', true);
    for (const shape of shapes) noteVersion(shape);
    const verdict = await ask(`shapes/${encodeURIComponent(this.camera)}`, {
      method: 'POST',
      body: JSON.stringify(shapes.map(({ kind, name, points, was }) => ({ kind, name, points, was }))),
    })
      .then((response) => response.json())
      .catch((error) => ({ trouble: error instanceof Refusal ? error.message : null }));
    if (check !== this.#checks) return;
    const { problems = [], yaml = null, trouble = '' } = verdict;
    for (const [index, shape] of shapes.entries()) {
      shape.problem = problems[index];
      setText(this.#rows.get(shape).querySelector('.problem'), shape.problem ? `Refused: ${shape.problem}.` : '');
    }
    setText(
      this.part('.trouble'),
      trouble ?? 'The daemon does not answer. The drawing is kept, and checked when it does.',
    );
    setText(this.part('.yaml code'), yaml ?? '');
    setText(this.part('.copy'), 'Copy');
    this.part('.yaml').hidden = !yaml;
    this.element.setAttribute('aria-busy', false);
    this.#draw();
    if (trouble === null) setTimeout(() => this.element.isConnected && check === this.#checks && this.#check(), 1000);
  }

  /** The newer clipboard interface is missing on plain HTTP, which is how a device on a network is reached. */
  #copy() {
    const yaml = this.part('.yaml code');
    const fillClipboard = (event) => {
      event.clipboardData.setData('text/plain', yaml.textContent);
      event.preventDefault();
    };
    getSelection().selectAllChildren(yaml);
    document.addEventListener('copy', fillClipboard, { once: true });
    if (document.execCommand('copy')) setText(this.part('.copy'), 'Copied');
  }
}
