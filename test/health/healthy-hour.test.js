import t from 'tap';
import { Simulation } from './simulation.js';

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
