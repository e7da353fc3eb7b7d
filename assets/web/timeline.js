import { choices, html, setText } from './dom.js';
import { causeTitle, clockTime, quantity } from './words.js';

const { uPlot } = window;
const AXIS_HEIGHT = 28;
const HALF_LABEL_WIDTH = 20;
const FLAG_HEIGHT = 17;
const MAX_FLAG_ROWS = 3;
/** A longer silence is a gap in the lines. */
const GAP_MS = 5000;

/** `column` is the place in a sample. `limit` is a level to judge the lines by. With `headroom`, the scale starts at 0. */
const CHARTS = [
  {
    title: 'Latency',
    unit: 'ms',
    height: 140,
    // The flags need the top.
    headroom: 1.35,
    lines: [
      { name: 'p95', column: 2, colour: '--tail' },
      { name: 'p50', column: 1, colour: '--latency' },
    ],
    limit: 'baseline',
    absent: 'No frame has been inferred',
  },
  {
    title: 'GPU clock',
    unit: 'MHz',
    height: 96,
    headroom: 1.15,
    lines: [{ name: '', column: 3, colour: '--clock' }],
    absent: 'This machine reports no GPU clock',
  },
  {
    title: 'Temperature',
    unit: '°C',
    height: 96,
    lines: [{ name: '', column: 4, colour: '--heat' }],
    limit: 'throttles at',
    absent: 'This machine reports no temperature',
  },
];

const colourOf = (name) => getComputedStyle(document.body).getPropertyValue(name);
const fontOf = (size, weight = 400) => `${weight} ${size}px ${getComputedStyle(document.body).fontFamily}`;

function legendKey(colour, dash) {
  const key = html('span');
  key.style.setProperty('--colour', `var(${colour})`);
  key.style.setProperty('--dash', dash);
  return key;
}

/** One of the charts that share the time axis. The first carries the findings' flags, and the last the times. */
class Chart {
  #view = { range: [0, 1], bands: [], limit: null };

  constructor(spec, parent) {
    this.spec = spec;
    this.keys = spec.lines.map(({ colour }) => legendKey(colour, 'solid'));
    this.limitKey = legendKey('--quiet', 'dotted');
    this.absent = html('p', { class: 'absent quiet' }, spec.absent);
    const legend = html(
      'div',
      { class: 'legend' },
      html('strong', {}, spec.title),
      ...this.keys.toReversed(),
      this.limitKey,
    );
    const holder = html('div');
    parent.append(html('div', { class: 'chart' }, legend, holder, this.absent));
    const options = this.#options();
    this.plot = new uPlot({ ...options, width: holder.clientWidth }, [[], ...spec.lines.map(() => [])], holder);
    new ResizeObserver(() => this.plot.setSize({ width: holder.clientWidth, height: options.height })).observe(holder);
  }

  update(times, samples, view) {
    const columns = this.spec.lines.map(({ column }) => samples.map((sample) => sample[column] ?? null));
    this.#view = view;
    this.absent.hidden = columns[0].some((value) => value !== null);
    this.limitKey.hidden = view.limit === null;
    setText(this.limitKey, `${this.spec.limit} ${quantity(view.limit, this.spec.unit)}`);
    this.plot.setData([times, ...columns]);
    this.#showValues();
  }

  #options() {
    const { lines, height, headroom } = this.spec;
    const isLast = this.spec === CHARTS.at(-1);
    const grid = { stroke: () => colourOf('--rule'), width: 1 };
    const axis = { stroke: () => colourOf('--quiet'), font: fontOf(11), grid, ticks: { show: false } };
    const fits = (plot, seconds) => plot.valToPos(seconds, 'x') < plot.bbox.width / uPlot.pxRatio - HALF_LABEL_WIDTH;
    const times = (plot, splits) => splits.map((at) => (isLast && fits(plot, at) ? clockTime(at * 1000) : ''));
    const levels = (_, least, most) => {
      if (most === null) return [null, null];
      const [low, high] = [Math.min(least, this.#view.limit ?? least), Math.max(most, this.#view.limit ?? most)];
      return headroom ? [0, high * headroom || 1] : [low - 4, high + 4];
    };
    return {
      height: height + (isLast ? AXIS_HEIGHT : 0),
      padding: [6, 8, isLast ? 0 : 6, 0],
      legend: { show: false },
      cursor: { y: false, drag: { x: false, y: false }, sync: { key: 'timeline' } },
      scales: { x: { range: () => this.#view.range }, y: { range: levels } },
      axes: [
        { ...axis, space: 80, size: isLast ? AXIS_HEIGHT : 0, values: times },
        { ...axis, space: 22, size: 46 },
      ],
      series: [
        {},
        ...lines.map(({ colour }) => ({ stroke: () => colourOf(colour), width: 1.75, points: { show: false } })),
      ],
      hooks: {
        drawAxes: [(plot) => this.#paint(plot, this.#drawBackdrop)],
        draw: [(plot) => this.spec === CHARTS[0] && this.#paint(plot, this.#drawFlags)],
        setCursor: [() => this.#showValues()],
      },
    };
  }

  /** Of the moment under the pointer, or else the latest. */
  #showValues() {
    const { cursor, data } = this.plot ?? {};
    if (!data) return;
    for (const [index, { name }] of this.spec.lines.entries()) {
      setText(this.keys[index], `${name} ${quantity(data[index + 1].at(cursor.idx ?? -1), this.spec.unit)}`);
    }
  }

  /** Lets `draw` work in CSS pixels, from the corner of the plotting area, and clipped to it. */
  #paint(plot, draw) {
    const { ctx, bbox } = plot;
    const [width, height] = [bbox.width / uPlot.pxRatio, bbox.height / uPlot.pxRatio];
    ctx.save();
    ctx.setTransform(uPlot.pxRatio, 0, 0, uPlot.pxRatio, bbox.left, bbox.top);
    ctx.beginPath();
    ctx.rect(0, 0, width, height);
    ctx.clip();
    const bands = this.#view.bands.map((band) => ({
      ...band,
      left: Math.max(0, plot.valToPos(band.from, 'x')),
      right: plot.valToPos(band.until, 'x'),
    }));
    draw.call(this, ctx, { plot, width, height, bands });
    ctx.restore();
  }

  #drawBackdrop(ctx, { plot, width, height, bands }) {
    ctx.fillStyle = colourOf('--warn');
    // One path, so that bands which overlap are no darker.
    ctx.beginPath();
    for (const { left, right } of bands) ctx.rect(left, 0, right - left, height);
    ctx.globalAlpha = 0.12;
    ctx.fill();
    ctx.globalAlpha = 0.7;
    for (const { left } of bands) ctx.fillRect(left, 0, 1, height);
    if (this.#view.limit === null || !this.absent.hidden) return;
    const y = plot.valToPos(this.#view.limit, 'y');
    ctx.fillStyle = colourOf('--quiet');
    ctx.globalAlpha = 1;
    for (let x = 0; x < width; x += 8) ctx.fillRect(x, y, 4, 1);
  }

  #drawFlags(ctx, { width, bands }) {
    Object.assign(ctx, { font: fontOf(11, 600), textAlign: 'left', textBaseline: 'middle' });
    const rowEnds = Array(MAX_FLAG_ROWS).fill(0);
    for (const { left, right, number, title } of bands) {
      const whole = `${number}  ${title}`;
      const hasRoom = bands.length <= MAX_FLAG_ROWS && ctx.measureText(whole).width + 10 <= right - left;
      const label = hasRoom ? whole : String(number);
      const flagWidth = ctx.measureText(label).width + 10;
      const starts = rowEnds.map((end) => Math.max(end, Math.min(left, width - flagWidth)));
      const x = Math.min(...starts);
      const row = starts.indexOf(x);
      rowEnds[row] = x + flagWidth + 1;
      ctx.fillStyle = colourOf('--warn');
      ctx.fillRect(x, row * FLAG_HEIGHT, flagWidth, FLAG_HEIGHT - 1);
      ctx.fillStyle = colourOf('--card');
      ctx.fillText(label, x + 5, (row + 0.5) * FLAG_HEIGHT);
    }
  }
}

/** Latency, GPU clock and temperature on one time axis, with a band for the time that each finding stood. */
export class Timeline {
  #spanS = 120;
  #shown = null;

  constructor(section) {
    this.charts = CHARTS.map((spec) => new Chart(spec, section));
    choices(section.querySelector('.choices'), (seconds) => {
      this.#spanS = Number(seconds);
      if (this.#shown) this.update(...this.#shown);
    });
  }

  update(past, baselineMs) {
    this.#shown = [past, baselineMs];
    const seconds = (atMs) => past.epochMs(atMs) / 1000;
    const startMs = past.nowMs - this.#spanS * 1000;
    const samples = past.samples
      .filter(([atMs]) => atMs >= startMs - GAP_MS)
      .flatMap((sample, index, all) =>
        sample[0] - all[index - 1]?.[0] > GAP_MS ? [[sample[0] - 1], sample] : [sample],
      );
    const bands = past.episodes
      .filter(({ untilMs }) => (untilMs ?? past.nowMs) > startMs)
      .map(({ finding, number, fromMs, untilMs }) => ({
        number,
        title: causeTitle(finding.cause),
        from: seconds(fromMs),
        until: seconds(untilMs ?? past.nowMs),
      }));
    const times = samples.map(([atMs]) => seconds(atMs));
    const limits = [baselineMs, null, past.sensor?.throttleC ?? null];
    for (const [index, chart] of this.charts.entries()) {
      chart.update(times, samples, { range: [seconds(startMs), seconds(past.nowMs)], bands, limit: limits[index] });
    }
  }
}
