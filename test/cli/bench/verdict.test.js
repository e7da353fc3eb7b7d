import t from 'tap';
import { asChart, asText } from '../../../dist/cli/bench/format.js';
import { latencyStats } from '../../../dist/cli/bench/report.js';
import { verdict } from '../../../dist/cli/bench/verdict.js';

const cell = (gap_ms, ms, gpu_mhz = 1000) => ({
  gap_ms,
  ...latencyStats([ms]),
  stages_ms: null,
  clocks: { gpu_mhz, cpu_mhz: null, emc_mhz: null },
});

function reportWith(woken, changes = {}) {
  return {
    model: { name: 'a<b>&\u001b[2J' },
    backend: 'tensorrt',
    device: 'GPU',
    pictures: null,
    wake: 'tiny',
    floor: latencyStats([1]),
    rows: [
      { remedy: 'pageable', title: 'pageable', gaps: [cell(0, 4), cell(33, 5)] },
      { remedy: 'graph', title: '+ graph', gaps: [cell(0, 1.2), cell(33, 2)] },
      { remedy: 'wake', title: '+ wake-up', gaps: [cell(0, 1.2), woken] },
    ],
    ...changes,
  };
}

const words = (...args) => verdict(reportWith(...args)).join('\n');

t.test('percentiles are by nearest rank', async (t) => {
  const times = Array.from({ length: 200 }, (_, index) => 200 - index);
  t.same(latencyStats(times), { frames: 200, p50_ms: 100, p99_ms: 198, max_ms: 200 });
});

t.test('the verdict says whether latency is flat, and what each remedy saves', async (t) => {
  t.match(words(cell(33, 1.23)), /1\.23x the bare network.*is flat.*takes 5\.00 ms.*graph 3\.00 ms; wake-up 0\.77 ms/s);
  t.match(words(cell(33, 1.5)), /not flat: that is 1\.25x of back to back\. No clock was seen to fall/);
  t.match(words(cell(33, 1.5, 300)), /GPU clock fell from 1000 to 300 MHz.*lock the clocks/);
  t.match(words(cell(33, 1.2), { wake: 'off' }), /takes 2\.00 ms.*not flat.*leave the wake-up off/s);
});

t.test('the verdict names creep and lost frames', async (t) => {
  const creep = (last_p50_ms) => ({ creep: { stretch_s: 60, first_p50_ms: 1, last_p50_ms } });
  t.match(words(cell(33, 1.2), creep(1.02)), /does not creep/);
  t.match(words(cell(33, 1.2), creep(1.5)), /creeps: the last 60 s took 1\.50x/);
  const many = (dropped) => ({ many_cameras: { cameras: 16, fps: 30, frames: 90, dropped } });
  t.match(words(cell(33, 1.2), many(0)), /lose no frame/);
  t.match(words(cell(33, 1.2), many(10)), /lose 10 of 100 frames/);
});

t.test("a model's name stays text", async (t) => {
  t.notMatch(asText(reportWith(cell(33, 1.2))), '\u001b');
  t.notMatch(asChart(reportWith(cell(33, 1.2))), '<b>');
});
