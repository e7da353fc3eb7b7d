const GRIP_PX = { mouse: 10, other: 20 };
/** A point this near the picture's edge goes onto it, where a finger cannot. */
const SNAP_PX = 8;

export const KIND_NAMES = { zones: 'zone', lines: 'line', masks: 'mask' };

function toFraction(offset, side) {
  if (offset < SNAP_PX) return 0;
  return offset > side - SNAP_PX ? 1 : Math.round((1000 * offset) / side) / 1000;
}

/** The shapes that are being edited, and what a mouse, a pen or a finger does to them. */
export class Sketch {
  shapes = [];
  kind = 'zones';
  /** The shape that is still getting its points. */
  draft = null;
  #drag = null;

  /** `onChange` is told whether the change is complete, or a drag is still under way. */
  constructor(overlay, onChange) {
    this.overlay = overlay;
    this.onChange = onChange;
  }

  listen(signal) {
    const on = (type, handle) =>
      this.overlay.element.addEventListener(type, (event) => event.isPrimary && handle(event), { signal });
    on('pointerdown', (event) => event.button === 0 && this.#press(event));
    on('pointermove', (event) => this.#move(event));
    on('pointerup', () => this.#release());
    on('pointercancel', () => this.#release());
  }

  finish() {
    if (!this.draft) return;
    const { kind, points } = this.draft;
    const isTaken = (name) => this.shapes.some((shape) => shape.kind === kind && shape.name === name);
    let number = 1;
    while (isTaken(KIND_NAMES[kind] + number)) number++;
    this.shapes.push({ kind, name: KIND_NAMES[kind] + number, points });
    this.cancel();
  }

  undo() {
    this.draft?.points.pop();
    if (this.draft?.points.length) this.onChange(true);
    else this.cancel();
  }

  cancel() {
    this.draft = null;
    this.#drag = null;
    this.onChange(true);
  }

  #locate(event) {
    const { left, top, width, height } = this.overlay.element.getBoundingClientRect();
    const [x, y] = [event.clientX - left, event.clientY - top];
    const isNear = (point) => {
      const [px, py] = this.overlay.toScreen(point);
      return Math.hypot(px - x, py - y) <= (GRIP_PX[event.pointerType] ?? GRIP_PX.other);
    };
    return { point: [toFraction(x, width), toFraction(y, height)], isNear };
  }

  #press(event) {
    const { point, isNear } = this.#locate(event);
    this.overlay.element.setPointerCapture(event.pointerId);
    // While a shape is being drawn, the corners of others are no obstacle: shapes may share one.
    const held = (this.draft ? [this.draft] : this.shapes).findLast(({ points }) => points.some(isNear));
    if (held) {
      this.#drag = { shape: held, index: held.points.findIndex(isNear), from: point, moved: false };
      return;
    }
    this.draft ??= { kind: this.kind, points: [], open: true };
    this.#drag = { shape: this.draft, index: this.draft.points.push(point) - 1, from: point, isNew: true };
    this.onChange(false);
  }

  #move(event) {
    const drag = this.#drag;
    if (!drag) return;
    const { point, isNear } = this.#locate(event);
    if (!drag.moved && drag.shape.open && isNear(drag.from)) return;
    // A line can also be drawn in one stroke.
    if (drag.isNew && drag.shape.kind === 'lines') drag.index = 1;
    drag.moved = true;
    drag.shape.points[drag.index] = point;
    this.onChange(false);
  }

  #release() {
    if (!this.#drag) return;
    const { shape, index, isNew, moved } = this.#drag;
    const { length } = shape.points;
    this.#drag = null;
    const isTapOnEnd = !isNew && !moved && (index === 0 || index === length - 1);
    if (shape.open && (shape.kind === 'lines' ? length === 2 : length >= 3 && isTapOnEnd)) this.finish();
    else this.onChange(true);
  }
}
