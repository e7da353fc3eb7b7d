import t from 'tap';
import { Simulation, settled } from './simulation.js';

const HARMLESS = [
  ['a warm board, past the 70 °C passive trip', 'jetson', { tempC: 85 }],
  ['a board at the edge, which the guard holds there', 'jetson', { tempC: 97 }],
  ['a gated GPU', 'jetson', { gpuMhz: 0 }],
  ['a clock that reads a little under its ceiling', 'jetson', { gpuMhz: 905, gpuMaxMhz: 905 }],
  ['an over-current counter that climbs with no effect', 'jetson', { overCurrentPerS: 50 }],
  ['a busy CPU with a core to spare', 'jetson', { otherCores: 5.2, cpuPressurePct: 60 }],
  ['a wait for a core while the GPU works', 'jetson', {}, { now: { otherCores: 5.5, idleWaitMs: 3 } }],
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
  ['clocks that are unlocked by choice', 'jetson', {}, { now: { locked: false }, config: { clocks: { lock: false } } }],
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

t.test(
  'a wait for the CPU is not blamed on other conditions that are present, unless the network slows too',
  async (t) => {
    for (const [cause, change] of [
      ['over_current', { overCurrentPerS: 50 }],
      ['gpu_contention', { otherGpuPct: 70 }],
      ['gpu_idle', { gpuMhz: 0 }],
    ]) {
      const simulation = settled('jetson').set({ otherCores: 5.7, waitMs: 6, ...change });
      t.same(simulation.run(60).raised(), ['cpu_contention']);
      t.same(simulation.set({ networkMs: 10 }).run(10).activeCauses(), ['cpu_contention', cause]);
    }
  },
);

t.test('a short wait for the CPU does not hide a long slowdown', async (t) => {
  const simulation = settled('jetson', { now: { otherCores: 5.5, waitMs: 2.5 } });
  t.same(simulation.activeCauses(), ['cpu_contention']);
  t.ok(simulation.set({ networkMs: 25 }).run(9).finding('unexplained'));
});

t.test('instantaneous readings of our own GPU load are not mistaken for another program', async (t) => {
  const raised = new Set();
  for (let seed = 1; seed <= 60; seed++) {
    const simulation = new Simulation('jetson', {
      now: { instantaneous: true, networkMs: 2 + (seed % 12) },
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

t.test('a pause raises nothing, and nor does the cold start after it', async (t) => {
  for (const paused of [['yard'], ['gate', 'yard']]) {
    const simulation = new Simulation('discrete', { rates: { gate: 15, yard: 30 } });
    simulation.feeds.gate.preMs = 4;
    simulation.run(60);
    for (const name of paused) simulation.cameras.get(name).setPaused(true);
    simulation.run(600).set({ gpuMhz: 345, reasons: ['idle'], networkMs: 10 });
    for (const name of paused) {
      simulation.cameras.get(name).setPaused(false);
      simulation.stream(name);
    }
    t.same(simulation.run(2).set({ gpuMhz: 1980, reasons: [], networkMs: 1 }).run(60).raised(), []);
  }
});

t.test('a drift that the clock service corrects is not reported', async (t) => {
  const simulation = settled('jetson').set({ locked: false, gpuMhz: 306, networkMs: 14 }).run(3);
  t.same(simulation.set({ locked: true, gpuMhz: 918, networkMs: 5 }).run(30).raised(), []);
});
