/** @import { Point } from '../../src/common/geometry.js' */
/** @import { ShapeKind } from '../../src/config/settings.js' */
/** @import { DrawnShape } from '../../src/outputs/http/page-api.js' */
/** @import { Overlay } from './overlay.js' */

/**
 * `open` is set while the shape is still getting its points. `problem` is why the config would refuse it, and
 * `versions` is for merge.js.
 * @typedef {DrawnShape & { open?: boolean, problem?: string | null, versions?: Set<string> }} Shape
 */

const GRAB_RADIUS_PX = { mouse: 10, other: 20 };
/** A point this near the frame's edge snaps to it, because a finger cannot hit the edge exactly. */
const SNAP_PX = 8;

export const KIND_NAMES = { zones: 'zone', lines: 'line', masks: 'mask' };

/** @type {(offset: number, side: number) => number} */
function toFraction(offset, side) {
  if (offset < SNAP_PX) return 0;
  return offset > side - SNAP_PX ? 1 : Math.round((1000 * offset) / side) / 1000;
}

/** The shapes that are being edited, and the mouse, pen and touch input that changes them. */
export class Drawing {
  /** @type {Shape[]} */
  shapes = [];
  /** @type {ShapeKind} */
  kind = 'zones';
  /**
   * The shape that is still getting its points.
   * @type {Shape | null}
   */
  draft = null;
  /** @type {{ shape: Shape, index: number, from: Point, isNew?: boolean, moved?: boolean } | null} */
  #drag = null;

  /**
   * `onChange` is told whether the change is complete, or a drag is still under way.
   * @param {Overlay} overlay
   * @param {(isComplete: boolean) => void} onChange
   */
  constructor(overlay, onChange) {
    this.overlay = overlay;
    this.onChange = onChange;
  }

  /** @param {AbortSignal} signal */
  listen(signal) {
    /** @type {(type: `pointer${'down' | 'move' | 'up' | 'cancel'}`, handle: (event: PointerEvent) => void) => void} */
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
    /** @param {string} name */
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

  /** @type {(event: PointerEvent) => { point: Point, isNear: (point: Point) => boolean }} */
  #locate(event) {
    const { left, top, width, height } = this.overlay.element.getBoundingClientRect();
    const [x, y] = [event.clientX - left, event.clientY - top];
    /** @param {Point} point */
    const isNear = (point) => {
      const [px, py] = this.overlay.toScreen(point);
      return Math.hypot(px - x, py - y) <= GRAB_RADIUS_PX[event.pointerType === 'mouse' ? 'mouse' : 'other'];
    };
    return { point: [toFraction(x, width), toFraction(y, height)], isNear };
  }

  /** @param {PointerEvent} event */
  #press(event) {
    const { point, isNear } = this.#locate(event);
    this.overlay.element.setPointerCapture(event.pointerId);
    // While a shape is being drawn, the corners of other shapes cannot be grabbed, so that shapes can share one.
    const grabbed = (this.draft ? [this.draft] : this.shapes).findLast(({ points }) => points.some(isNear));
    if (grabbed) {
      this.#drag = { shape: grabbed, index: grabbed.points.findIndex(isNear), from: point, moved: false };
      return;
    }
    this.draft ??= { kind: this.kind, name: '', points: [], open: true };
    this.#drag = { shape: this.draft, index: this.draft.points.push(point) - 1, from: point, isNew: true };
    this.onChange(false);
  }

  /** @param {PointerEvent} event */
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
