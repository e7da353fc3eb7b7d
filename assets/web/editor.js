import { HttpError, validateShapes } from './api.js';
import { choices, find, findAs, fromTemplate, html, setText } from './dom.js';
import { Drawing, KIND_NAMES } from './drawing.js';
import { fromConfig, mergeReload, recordVersion } from './merge.js';

/** @import { ShapeKind } from '../../src/config/settings.js' */
/** @import { ShapeValidation } from '../../src/outputs/http/page-api.js' */
/** @import { Shape } from './drawing.js' */
/** @import { Overlay } from './overlay.js' */

const CORNERS = 'Click or tap each corner, then the first again. Drag a corner to move it.';
/** @type {Record<ShapeKind, string>} */
const HINTS = {
  zones: `A zone counts the objects that stand in it: the dot under a box is what counts. ${CORNERS}`,
  lines: 'A line counts the objects that cross it, and its arrow points in. Click or tap both ends, or drag.',
  masks: `A mask hides the objects that stand in it. ${CORNERS}`,
};
const UNREACHABLE = 'The daemon does not answer. The drawing is kept, and will be checked when it does.';
/** @type {Record<string, 'finish' | 'cancel' | 'undo'>} */
const KEY_ACTIONS = { Enter: 'finish', Escape: 'cancel', Backspace: 'undo' };

/** Turns what is drawn into YAML. The daemon validates the shapes, but does not change its config. */
export class Editor {
  /** Aborted when the editor is closed. */
  #opened = new AbortController();
  /** @type {Map<Shape, HTMLElement>} */
  #rows = new Map();
  /**
   * The config's shapes that the drawing is based on.
   * @type {Shape[]}
   */
  #base = [];
  #validationCount = 0;

  /**
   * `configured` returns the shapes that the daemon has now.
   * @param {string} camera
   * @param {Overlay} overlay
   * @param {Element} parent
   * @param {() => Shape[]} configured
   */
  constructor(camera, overlay, parent, configured) {
    this.camera = camera;
    this.overlay = overlay;
    this.parent = parent;
    this.configured = configured;
    this.element = fromTemplate('editor');
    /** @param {string} selector */
    this.part = (selector) => find(selector, this.element);
    this.drawing = new Drawing(overlay, (isComplete) => this.#onChange(isComplete));
    this.chooseKind = choices(this.part('.choices'), (kind) => {
      this.drawing.kind = /** @type {ShapeKind} */ (kind);
      setText(this.part('.hint'), HINTS[this.drawing.kind]);
      this.drawing.cancel();
    });
    this.part('.context').textContent = `cameras:\n  ${camera}:\n`;
    this.part('.undo').addEventListener('click', () => this.drawing.undo());
    this.part('.finish').addEventListener('click', () => this.drawing.finish());
    this.part('.reset').addEventListener('click', () => this.#startOver());
    this.part('.copy').addEventListener('click', () => this.#copy());
  }

  /** What was drawn before it was closed is still there. */
  open() {
    this.#opened = new AbortController();
    this.parent.append(this.element);
    this.drawing.listen(this.#opened.signal);
    document.addEventListener('keydown', (event) => this.#onKey(event), { signal: this.#opened.signal });
    this.mergeConfig();
    this.chooseKind(this.drawing.kind);
  }

  close() {
    this.#opened.abort();
    this.element.remove();
  }

  /** The YAML replaces whole sections, so it must include whatever a reload has added to them. */
  mergeConfig() {
    const configured = this.configured();
    if (JSON.stringify(configured) === JSON.stringify(this.#base)) return;
    this.drawing.shapes = mergeReload(this.drawing.shapes, this.#base, configured);
    this.#base = configured;
    if (!this.#opened.signal.aborted) this.#onChange(true);
  }

  #startOver() {
    this.drawing.shapes = this.#base.map(fromConfig);
    this.drawing.cancel();
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const action = KEY_ACTIONS[event.key];
    if (!action || !this.drawing.draft || event.target instanceof HTMLInputElement) return;
    event.preventDefault();
    this.drawing[action]();
  }

  /** @param {boolean} isComplete */
  #onChange(isComplete) {
    const { draft } = this.drawing;
    this.part('.undo').toggleAttribute('disabled', !draft);
    this.part('.finish').toggleAttribute('disabled', !draft || draft.points.length < 3);
    this.#draw();
    if (!isComplete) return;
    this.#listShapes();
    void this.#validate();
  }

  #draw() {
    const { shapes, draft } = this.drawing;
    if (!this.#opened.signal.aborted) this.overlay.showShapes(draft ? [...shapes, draft] : shapes, true);
  }

  /** Rows are kept, so that a name can be typed without losing the focus. */
  #listShapes() {
    const { shapes } = this.drawing;
    for (const [shape, row] of this.#rows) {
      if (shapes.includes(shape)) continue;
      row.remove();
      this.#rows.delete(shape);
    }
    for (const shape of shapes) {
      const row = this.#rows.get(shape) ?? this.part('.shape-list').appendChild(this.#row(shape));
      this.#rows.set(shape, row);
      const field = findAs(HTMLInputElement, 'input', row);
      if (field.value.trim() !== shape.name) field.value = shape.name;
    }
  }

  /** @param {Shape} shape */
  #row(shape) {
    const { drawing } = this;
    const kind = KIND_NAMES[shape.kind];
    /** @type {(node: Element, type: string, change: () => void) => Element} */
    const withListener = (node, type, change) => {
      node.addEventListener(type, () => {
        change();
        this.#onChange(true);
      });
      return node;
    };
    /** @type {(label: string, change: () => void) => Element} */
    const button = (label, change) => withListener(html('button', { type: 'button' }, label), 'click', change);
    const field = html('input', { value: shape.name, 'aria-label': `Name of the ${kind}`, autocapitalize: 'off' });
    return html(
      'li',
      { class: shape.kind },
      html('span', { class: 'kind quiet' }, kind),
      withListener(field, 'input', () => Object.assign(shape, { name: field.value.trim() })),
      shape.kind === 'lines' && button('Reverse', () => shape.points.reverse()),
      button('Remove', () => drawing.shapes.splice(drawing.shapes.indexOf(shape), 1)),
      html('p', { class: 'problem', role: 'alert' }),
    );
  }

  async #validate() {
    const [id, shapes] = [++this.#validationCount, [...this.drawing.shapes]];
    this.element.setAttribute('aria-busy', 'true');
    for (const shape of shapes) recordVersion(shape);
    /** @type {ShapeValidation | Error} */
    const result = await validateShapes(this.camera, shapes).catch((error) => error);
    if (id !== this.#validationCount) return;
    const { problems, yaml } = result instanceof Error ? { problems: [], yaml: null } : result;
    const isUnreachable = result instanceof Error && !(result instanceof HttpError);
    for (const [index, shape] of shapes.entries()) {
      shape.problem = problems[index];
      const row = this.#rows.get(shape);
      if (row) setText(find('.problem', row), shape.problem ? `Refused: ${shape.problem}.` : '');
    }
    const refusal = result instanceof HttpError ? result.message : '';
    setText(this.part('.request-error'), isUnreachable ? UNREACHABLE : refusal);
    setText(this.part('.yaml code'), yaml ?? '');
    setText(this.part('.copy'), 'Copy');
    this.part('.yaml').hidden = !yaml;
    this.element.setAttribute('aria-busy', 'false');
    this.#draw();
    if (isUnreachable)
      setTimeout(() => this.element.isConnected && id === this.#validationCount && this.#validate(), 1000);
  }

  /** `navigator.clipboard` is not available over plain HTTP, which is how a device on the network is reached. */
  #copy() {
    const yaml = this.part('.yaml code');
    /** @param {ClipboardEvent} event */
    const fillClipboard = (event) => {
      event.clipboardData?.setData('text/plain', yaml.textContent);
      event.preventDefault();
    };
    getSelection()?.selectAllChildren(yaml);
    document.addEventListener('copy', fillClipboard, { once: true });
    if (document.execCommand('copy')) setText(this.part('.copy'), 'Copied');
  }
}
