import t from 'tap';
import { Simulation, settled } from './simulation.js';

const HARMLESS = [
  ['a warm board, past the 70 °C passive trip', 'jetson', { tempC: 85 }],
  ['a board at the edge, which the guard holds there', 'jetson', { tempC: 97 }],
  ['a gated GPU', 'jetson', { gpuMhz: 0 }],
  ['a clock that reads a little under its ceiling', 'jetson', { gpuMhz: 905, gpuMaxMhz: 905 }],
  ['an over-current counter that climbs with no effect', 'jetson', { overCurrentPerS: 50 }],
  ['a busy CPU with a core to spare', 'jetson', { otherCores: 5.2, cpuPressurePct: 60 }],
  ['another GPU user that costs us nothing', 'jetson', { otherGpuPct: 70 }],
  ['memory that is nearly all in use', 'jetson', { availableMb: 500 }],
  ["another program's paging", 'jetson', { memoryPressurePct: 40 }],
  ['a crowd, which lengthens post-processing', 'discrete', { postMs: 3 }],
  ['a faster power mode', 'jetson', { powerMode: 'MAXN', networkMs: 3.5 }],
  ['a power mode that cannot be read', 'jetson', { powerMode: null }],
  ['an idle clock with no effect', 'discrete', { gpuMhz: 345, reasons: ['idle'] }],
  ['a power cap with no effect', 'discrete', { gpuMhz: 1500, reasons: ['power_cap'] }],
  ['a CPU that is half as fast for a while', 'none', { networkMs: 40 }],
  [
    'a hot GPU that we do not use',
    'discrete',
    { throttled: true, tempC: 90, otherGpuPct: 100 },
    { now: { backend: 'onnxruntime' } },
  ],
  ['clocks that float by choice', 'jetson', {}, { now: { locked: false }, config: { clocks: { lock: false } } }],
  [
    'a slower mode that the config asks for',
    'jetson',
    {},
    {
      stored: settled('jetson').stored,
      now: { powerMode: '7W', networkMs: 12 },
      config: { clocks: { power_mode: '7W' } },
    },
  ],
  ['frames left out by max_fps', 'none', {}, { rates: { gate: 120 }, config: { cameras: { gate: { max_fps: 10 } } } }],
  ['latency under the target', 'jetson', { networkMs: 6 }, { config: { latency: { target_ms: 7 } } }],
];

for (const [what, platform, change, options] of HARMLESS) {
  t.test(`no finding: ${what}`, async (t) => {
    t.same(settled(platform, options).set(change).run(300).raised(), []);
  });
}

const BYSTANDERS = [
  ['a warm board', 'jetson', { tempC: 85 }],
  ['an over-current counter that has long climbed with no effect', 'jetson', { overCurrentPerS: 50 }],
  ['a GPU that has always read as gated', 'jetson', {}, { now: { gpuMhz: 0 } }],
  ['a busy CPU for which we do not wait', 'jetson', { otherCores: 5.5 }],
  ['a busy CPU, with no schedstat, when the time is lost on the GPU', 'jetson', { otherCores: 5.5, schedstat: false }],
  [
    'an idle process on the GPU',
    'discrete',
    {
      processes: [
        { pid: 1, ours: true },
        { pid: 2, ours: false },
      ],
    },
  ],
  ['a light load on the GPU', 'jetson', { otherGpuPct: 12 }],
];

for (const [what, platform, change, options] of BYSTANDERS) {
  t.test(`a slowdown is not blamed on ${what}`, async (t) => {
    const simulation = settled(platform, options).set(change).run(600);
    t.same(simulation.set({ networkMs: 12 }).run(120).raised(), ['unexplained']);
  });
}

t.test('a short wait for the CPU does not hide a long slowdown', async (t) => {
  const simulation = settled('jetson', { now: { otherCores: 5.5, waitMs: 2.5 } });
  t.same(simulation.standing(), ['cpu_contention']);
  t.ok(simulation.set({ networkMs: 25 }).run(9).finding('unexplained'));
});

t.test('glimpses of our own load on the GPU are not taken for another program', async (t) => {
  const raised = new Set();
  for (let seed = 1; seed <= 60; seed++) {
    const simulation = new Simulation('jetson', {
      now: { glimpses: true, networkMs: 2 + (seed % 12) },
      rates: { gate: 30 },
      seed,
    });
    simulation
      .run(20)
      .set({ networkMs: 2 * simulation.now.networkMs })
      .run(60);
    raised.add(simulation.raised().join());
  }
  t.same([...raised], ['unexplained']);
});

t.test('frames that come in bursts are dropped, but that is no overload', async (t) => {
  const simulation = new Simulation('jetson', { rates: { gate: 30 } });
  simulation.feeds.gate.burst = 3;
  t.same(simulation.run(120).raised(), []);
  t.ok(simulation.feeds.gate.dropped > 2000);
});

t.test('cameras that drift into step wait for each other, which is no slowdown', async (t) => {
  const simulation = new Simulation('jetson', {
    now: { networkMs: 7 },
    rates: { a: 30, b: 30.002, c: 29.997, d: 30.005 },
  });
  t.same(simulation.run(1200).raised(), []);
});

t.test('losing the camera with the small frames does not make the rest look slow', async (t) => {
  const simulation = new Simulation('discrete', { rates: { gate: 15, yard: 30 } });
  simulation.feeds.gate.preMs = 4;
  simulation.run(60).lose('yard');
  t.same(simulation.run(60).raised(), ['camera_lost']);
});

t.test('a drift that the clock service mends is not reported', async (t) => {
  const simulation = settled('jetson').set({ locked: false, gpuMhz: 306, networkMs: 14 }).run(3);
  t.same(simulation.set({ locked: true, gpuMhz: 918, networkMs: 5 }).run(30).raised(), []);
});

/** Each second, something brief may begin, as it does on a machine that has other things to do. */
function disturb(simulation, episodes, drift) {
  const usual = { ...simulation.now };
  const between = (low, high) => low + (high - low) * simulation.random();
  let episode = { leftS: 0, change: {} };
  let restS = 0;
  return (second) => {
    if (episode.leftS-- <= 0) {
      const [longestS, change] = episodes[Math.floor(between(0, episodes.length))];
      const begins = restS-- <= 0 && simulation.random() < 0.05;
      episode = begins ? { leftS: Math.floor(between(0, longestS)), change } : { leftS: 0, change: {} };
      if (begins) restS = 5;
    }
    const now = {
      ...usual,
      otherCores: between(0, 0.4),
      availableMb: Math.round(between(1500, 4000)),
      ...drift(second, between),
    };
    simulation.set({ ...now, ...episode.change, networkMs: now.networkMs * (episode.change.slower ?? 1) });
  };
}

const wave = (second, periodS) => Math.sin((2 * Math.PI * second) / periodS);
const CHORES = [
  [2, { otherCores: 6, waitMs: 8, cpuPressurePct: 80 }],
  [2, { memoryPressurePct: 30, majorFaults: 200, slower: 2 }],
  [2, { slower: 6 }],
  [20, { otherCores: 1, waitMs: 0.1 }],
];

const HOURS = {
  jetson: {
    options: { now: { jitter: 0.04, lateShare: 0.02, lateMs: 10 }, rates: { gate: 25, yard: 14.98 } },
    episodes: [
      ...CHORES,
      [2, { locked: false, gpuMhz: 306, slower: 3 }],
      [2, { otherGpuPct: 90, slower: 2 }],
      [3, { tempC: null, powerMode: null }],
    ],
    drift: (second, between) => ({
      networkMs: 5 * (1.05 + 0.05 * wave(second, 900)),
      postMs: 0.6 + 0.5 * wave(second, 300),
      tempC: 72 + 12 * wave(second, 2400) + between(-1, 1),
      otherGpuPct: between(-20, 35),
      overCurrentPerS: Math.floor(between(0, 4)),
    }),
  },
  discrete: {
    options: { now: { jitter: 0.08, lateShare: 0.03, lateMs: 3 }, rates: { gate: 30 } },
    episodes: [
      ...CHORES,
      [2, { gpuMhz: 345, reasons: ['idle'], slower: 4 }],
      [10, { gpuMhz: 1700, reasons: ['power_cap'], slower: 1.1 }],
    ],
    drift: (second, between) => ({
      networkMs: 1.08 + 0.08 * wave(second, 700),
      tempC: between(50, 70),
      otherGpuPct: between(-3, 10),
    }),
  },
  none: {
    options: { now: { jitter: 0.15, lateShare: 0.05, lateMs: 30 }, rates: { gate: 10 } },
    episodes: [...CHORES, [60, { slower: 1.5 }]],
    drift: (second, between) => ({
      networkMs: 20 * (1.15 + 0.15 * wave(second, 500)) * between(0.95, 1.1),
      waitMs: between(0, 1),
    }),
  },
};

for (const [platform, { options, episodes, drift }] of Object.entries(HOURS)) {
  t.test(`a healthy hour raises nothing (${platform})`, async (t) => {
    for (const seed of [1, 2, 3]) {
      const simulation = new Simulation(platform, { ...options, seed });
      simulation.run(3600, disturb(simulation, episodes, drift));
      t.same(simulation.events, [], `seed ${seed}`);
      t.ok(simulation.writes < 60, 'and the baseline is seldom written');
    }
  });
}
