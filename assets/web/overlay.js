import { findAs, svg } from './dom.js';
import { total } from './format.js';

/** @import { Point, Size } from '../../src/common/geometry.js' */
/** @import { CountsBody, TrackedBody, TrackedDetection } from '../../src/common/types/detections.js' */
/** @import { Shape } from './drawing.js' */

const CLASS_COLOURS = ['#ff8787', '#69db7c', '#74c0fc', '#f9a8f4', '#ffa94d', '#b197fc', '#63e6be', '#d8f55a'];
const TAG_HEIGHT = 18;
const ARROW_LENGTH = 26;
/** On a frame narrower than this, in pixels, tags are smaller and boxes show no score. */
const NARROW_PX = 480;
const TRAIL_MS = 2000;

const measuringContext = /** @type {OffscreenCanvasRenderingContext2D} */ (new OffscreenCanvas(1, 1).getContext('2d'));
measuringContext.font = `600 12px ${getComputedStyle(document.body).fontFamily}`;

/** @type {(value: number, min: number, max: number) => number} */
const clamp = (value, min, max) => Math.max(min, Math.min(value, max));

/** Draws boxes and shapes over a frame. It works in screen pixels, so that text and strokes keep their size. */
export class Overlay {
  /**
   * Shown on the zones at the next redraw.
   * @type {CountsBody | undefined}
   */
  counts;
  /** @type {Map<number, { anchorPoint: Point, atMs: number }[]>} */
  #trails = new Map();
  /** @type {Shape[]} */
  #shapes = [];
  /** @type {TrackedBody | null} */
  #body = null;
  #withHandles = false;
  width = 0;
  height = 0;

  /** @param {HTMLElement} frame */
  constructor(frame) {
    this.element = findAs(SVGSVGElement, '.overlay', frame);
    new ResizeObserver(() => this.#draw()).observe(frame);
  }

  /** @param {Shape[]} shapes */
  showShapes(shapes, withHandles = false) {
    this.#shapes = shapes;
    this.#withHandles = withHandles;
    this.#draw();
  }

  /**
   * `body` is null when there are no detections to show.
   * @param {TrackedBody | null} body
   */
  showObjects(body) {
    const nowMs = performance.now();
    for (const { track, box } of body?.detections ?? []) {
      if (!body || track === null) continue;
      /** @type {Point} */
      const anchorPoint = [(box[0] + box[2]) / 2 / body.width, box[3] / body.height];
      this.#trails.set(track, [...(this.#trails.get(track) ?? []), { anchorPoint, atMs: nowMs }]);
    }
    for (const [track, trail] of this.#trails) {
      const recent = trail.filter(({ atMs }) => nowMs - atMs < TRAIL_MS);
      if (recent.length > 0) this.#trails.set(track, recent);
      else this.#trails.delete(track);
    }
    this.#body = body;
    this.#draw();
  }

  /**
   * Converts from fractions of the frame's size.
   * @type {(point: Point) => Point}
   */
  toScreen([x, y]) {
    return [x * this.width, y * this.height];
  }

  #draw() {
    ({ width: this.width, height: this.height } = this.element.getBoundingClientRect());
    const body = this.#body;
    /** @param {string} name */
    const layer = (name) => findAs(SVGGElement, `.${name}`, this.element);
    layer('shapes').replaceChildren(...this.#shapes.map((shape) => this.#shape(shape)));
    // The box with the highest score is drawn last, on top.
    layer('objects').replaceChildren(...(body?.detections.toReversed().map((one) => this.#object(one, body)) ?? []));
    layer('handles').replaceChildren(
      ...(this.#withHandles ? this.#shapes.flatMap((shape) => this.#handles(shape)) : []),
    );
  }

  /**
   * `across` and `down` say which point of the tag goes at x and y. It is kept inside the frame.
   * @param {string} text
   * @param {Point} position
   * @param {Point} origin
   */
  #tag(text, [x, y], [across, down] = [0, 0]) {
    const width = measuringContext.measureText(text).width + 10;
    const scale = this.width < NARROW_PX ? 0.85 : 1;
    const left = clamp(x - across * width * scale, 0, this.width - width * scale);
    const top = clamp(y - down * TAG_HEIGHT * scale, 0, this.height - TAG_HEIGHT * scale);
    return svg(
      'g',
      { class: 'tag', transform: `translate(${left} ${top}) scale(${scale})` },
      svg('rect', { width, height: TAG_HEIGHT, rx: 3 }),
      svg('text', { x: 5, y: 13 }, text),
    );
  }

  /** @param {Shape} shape */
  #shape({ kind, name, points, open, problem }) {
    const corners = points.map((point) => this.toScreen(point));
    const group = svg('g', { class: problem ? 'refused' : kind });
    group.append(svg(open || kind === 'lines' ? 'polyline' : 'polygon', { points: corners.join(' ') }));
    if (open) return group;
    const zones = (kind === 'zones' && !this.#withHandles && this.counts?.zones) || {};
    const inside = Object.hasOwn(zones, name) ? total(zones[name] ?? {}) : null;
    group.classList.toggle('occupied', Boolean(inside));
    if (kind === 'lines') group.append(...this.#direction(corners));
    const [x, y] = corners.reduce((best, corner) => (corner[0] + corner[1] < best[0] + best[1] ? corner : best));
    group.append(this.#tag(inside === null ? name : `${name} · ${inside}`, [x + 6, y + 6]));
    return group;
  }

  /**
   * `in` is from left to right, as seen from the first point towards the second.
   * @param {Point[]} corners
   */
  #direction([start, end]) {
    if (!start || !end) return [];
    const [[ax, ay], [bx, by]] = [start, end];
    const length = Math.hypot(bx - ax, by - ay);
    if (length === 0) return [];
    const [dx, dy] = [(bx - ax) / length, (by - ay) / length];
    /** @type {(right: number, along?: number) => Point} */
    const at = (right, along = 0) => [(ax + bx) / 2 - right * dy + along * dx, (ay + by) / 2 + right * dx + along * dy];
    const [tip, beyond] = [at(ARROW_LENGTH), at(ARROW_LENGTH + 15)];
    const d = `M${at(0)} L${tip} M${at(ARROW_LENGTH - 7, -6)} L${tip} L${at(ARROW_LENGTH - 7, 6)}`;
    return [svg('path', { d }), this.#tag('in', beyond, [0.5, 0.5])];
  }

  /** @param {Shape} shape */
  #handles({ kind, points, problem }) {
    return points.map((point) => {
      const [cx, cy] = this.toScreen(point);
      return svg('circle', { class: problem ? 'refused' : kind, cx, cy, r: 5 });
    });
  }

  /** @type {(detection: TrackedDetection, size: Size) => SVGElement} */
  #object({ label, class: id, score, box, track }, { width, height }) {
    const [left, top] = this.toScreen([box[0] / width, box[1] / height]);
    const [right, bottom] = this.toScreen([box[2] / width, box[3] / height]);
    const trail = ((track !== null && this.#trails.get(track)) || []).map(({ anchorPoint }) =>
      this.toScreen(anchorPoint),
    );
    const caption = [label, track !== null && `#${track}`, this.width >= NARROW_PX && `${Math.round(score * 100)}%`];
    const group = svg(
      'g',
      { class: track === null ? 'untracked' : undefined },
      svg('polyline', { points: trail.join(' ') }),
      svg('rect', { class: 'box', x: left, y: top, width: right - left, height: bottom - top, rx: 2 }),
      svg('circle', { cx: (left + right) / 2, cy: bottom, r: 2.5 }),
      this.#tag(caption.filter(Boolean).join(' '), [left - 1, top], [0, 1]),
    );
    group.style.setProperty('--shape', CLASS_COLOURS[id % CLASS_COLOURS.length] ?? null);
    return group;
  }
}
