import { lineChart, type Series } from '../line-chart.js';
import type { Figures } from './figures.js';
import type { LogSummary } from './summary.js';
import type { Span } from './timeline.js';

/** Samples are evenly spaced, and may come faster than the one-second resolution of their timestamps. */
function timeAxis({ elapsedS, samples }: LogSummary): { xTitle: string; xOf(span: Span): number } {
  if (elapsedS === 0) return { xTitle: 'sample', xOf: ({ index }) => index };
  const [xTitle, unitS] = elapsedS > 7200 ? ['hours', 3600] : elapsedS > 300 ? ['minutes', 60] : ['seconds', 1];
  return { xTitle, xOf: ({ index }) => (index / (samples - 1)) * (elapsedS / unitS) };
}

/** Where a point covers many samples, temperature and memory show their maximum, and the others their mean. */
export function chartOf(summary: LogSummary, title: string): string {
  const { timeline, module } = summary;
  const { xTitle, xOf } = timeAxis(summary);
  const series = (name: string, figure: keyof Figures, statistic: 'mean' | 'highest' = 'mean'): Series[] => {
    const points: Series['points'] = timeline.spans.map((span) => [
      xOf(span),
      span.ranges[figure]?.[statistic] ?? null,
    ]);
    return points.some(([, y]) => y !== null) ? [{ name, points }] : [];
  };
  const heat = series('hottest sensor', 'hottestC', 'highest');
  if (module && heat[0])
    heat.push({ name: 'throttle point', dashed: true, points: heat[0].points.map(([x]) => [x, module.throttleC]) });
  const panels = [
    {
      title: 'Clocks, MHz',
      series: [...series('CPU', 'cpuMhz'), ...series('GPU', 'gpuMhz'), ...series('EMC', 'emcMhz')],
    },
    { title: 'Load, %', series: [...series('CPU', 'cpuLoadPct'), ...series('GPU', 'gpuLoadPct')] },
    { title: 'Heat, °C', series: heat },
    { title: 'Memory, MB', series: series('RAM in use', 'ramUsedMb', 'highest') },
  ];
  return lineChart({ title, xTitle, panels: panels.filter((panel) => panel.series.length > 0) });
}
