import t from 'tap';
import { Simulation, settled } from './simulation.js';

const TARGET_S = 10;
const NO_GUARD = { latency: { thermal_guard: false } };
const HOT = { throttled: true, tempC: 99.5, gpuMhz: 612, gpuMaxMhz: 612, networkMs: 7.5 };
const STARVED = { otherCores: 5.7, waitMs: 6, cpuPressurePct: 70 };
const TRAINER = [
  { pid: 10, name: 'node', ours: true },
  { pid: 77, name: 'train.py', ours: false },
];

/** Cause, circumstances, platform, the change to the world, what the evidence must say, and the simulation's options. */
const FAULTS = [
  [
    'clocks_unlocked',
    'the lock is lost',
    'jetson',
    { locked: false, gpuMhz: 306, networkMs: 14 },
    /GPU at 306 of 918 MHz.*baseline/,
  ],
  [
    'clocks_unlocked',
    'latency has not moved yet',
    'jetson',
    { locked: false, lockFailure: { cause: 'the GPU clock did not take', fix: null } },
    /did not take/,
  ],
  [
    'clocks_unlocked',
    'a maximum clock is lowered',
    'jetson',
    { gpuMhz: 408, gpuMaxMhz: 408, networkMs: 11 },
    /from 918 to 408 MHz/,
  ],
  [
    'clocks_unlocked',
    'deliberately unlocked clocks drop',
    'jetson',
    { gpuMhz: 306, networkMs: 14 },
    /can drop between frames/,
    { now: { locked: false }, config: { clocks: { lock: false } } },
  ],
  [
    'clocks_unlocked',
    'deliberately unlocked CPU clocks drop',
    'jetson',
    { cpuMhz: 729, networkMs: 9 },
    /CPU at 729/,
    { now: { locked: false, backend: 'onnxruntime' }, config: { clocks: { lock: false } } },
  ],
  [
    'clocks_unlocked',
    'a discrete lock is gone',
    'discrete',
    { ceilingMhz: null },
    /lock_discrete_gpu/,
    { now: { ceilingMhz: 1980 }, config: { clocks: { lock_discrete_gpu: true } } },
  ],
  ['thermal_throttle', 'a Jetson', 'jetson', HOT, /99.5 °C and throttles at 99 °C.*devfreq/],
  [
    'thermal_throttle',
    'cooling devices cannot be read',
    'jetson',
    { ...HOT, throttled: null },
    /99.5 °C/,
    { config: NO_GUARD },
  ],
  ['thermal_throttle', 'a cooling device of an unknown name', 'jetson', { ...HOT, throttled: false }, /99.5 °C/],
  [
    'thermal_throttle',
    'a discrete GPU',
    'discrete',
    { throttled: true, tempC: 88, gpuMhz: 900, networkMs: 2.2, reasons: ['hardware_slowdown', 'hardware_thermal'] },
    /driver reports/,
    { config: NO_GUARD },
  ],
  ['over_current', 'every frame', 'jetson', { overCurrentPerS: 40, networkMs: 8 }, /40 over-current events a second/],
  [
    'over_current',
    'a third of the frames',
    'jetson',
    { overCurrentPerS: 6, lateShare: 0.38, lateMs: 5 },
    /over-current/,
    { rates: { gate: 30 } },
  ],
  [
    'over_current',
    'a power cap',
    'discrete',
    { reasons: ['power_cap'], gpuMhz: 900, networkMs: 2.2 },
    /900 MHz, down from 1980/,
  ],
  [
    'power_mode',
    'a slower mode',
    'jetson',
    { powerMode: '7W', gpuMhz: 408, gpuMaxMhz: 408, ceilingMhz: 408, networkMs: 11 },
    /7W.*25W/,
  ],
  [
    'power_mode',
    'not the configured mode',
    'jetson',
    { powerMode: 'MAXN' },
    /MAXN.*is set to 25w/,
    { config: { clocks: { power_mode: '25w' } } },
  ],
  ['gpu_idle', 'the clock drops', 'discrete', { gpuMhz: 345, networkMs: 5, reasons: ['idle'] }, /from 1980 to 345 MHz/],
  ['gpu_idle', 'the GPU is gated', 'jetson', { gpuMhz: 0, networkMs: 12 }, /powered down/],
  ['gpu_contention', 'a Jetson', 'jetson', { otherGpuPct: 80, networkMs: 11 }, /GPU is 9\d% busy.*need 8%/],
  [
    'gpu_contention',
    'our waiting frames fill the GPU',
    'jetson',
    { otherGpuPct: 60, networkMs: 29 },
    /100% busy/,
    { now: { networkMs: 14 }, rates: { gate: 30 } },
  ],
  [
    'gpu_contention',
    'the other process is listed, and reaches the power cap',
    'discrete',
    { otherGpuPct: 99, networkMs: 3.2, processes: TRAINER, reasons: ['power_cap'], gpuMhz: 1400 },
    /also runs train.py \(pid 77\)/,
  ],
  [
    'gpu_contention',
    'a container lists foreign ids',
    'discrete',
    { otherGpuPct: 99, networkMs: 3.2, processes: TRAINER.map((one) => ({ ...one, ours: false })) },
    /need \d+%; latency/,
  ],
  ['gpu_contention', 'a container lists nothing', 'discrete', { otherGpuPct: 99, networkMs: 3.2 }, /100% busy/],
  [
    'gpu_contention',
    'the load readings are instantaneous',
    'jetson',
    { otherGpuPct: 100, networkMs: 11 },
    /99% busy/,
    { now: { instantaneous: true } },
  ],
  ['cpu_contention', 'a GPU backend', 'jetson', STARVED, /waits 6.02 ms per frame.*5.7 cores/],
  ['cpu_contention', 'one other process on our core', 'jetson', { otherCores: 1, waitMs: 4 }, /waits 4.02 ms/],
  [
    'cpu_contention',
    'a kernel with neither schedstat nor PSI',
    'jetson',
    STARVED,
    /CPU is 100% busy/,
    { now: { schedstat: false, cpuPressurePct: null } },
  ],
  ['cpu_contention', 'the CPU backend', 'none', { otherCores: 1.7, waitMs: 35 }, /waits 35 ms/],
  ['cpu_contention', 'our own decoders', 'jetson', { ownCores: 5.8, waitMs: 6 }, /vision process 5.8/],
  ['memory_pressure', 'little is left', 'jetson', { availableMb: 150 }, /150 of 7620 MB/],
  ['memory_pressure', 'tasks stall', 'jetson', { memoryPressurePct: 35, networkMs: 12 }, /35% of the time/],
  ['memory_pressure', 'our pages are swapped out', 'none', { majorFaults: 400, networkMs: 55 }, /400 pages a second/],
  [
    'unexplained',
    'a GPU',
    'jetson',
    { networkMs: 9 },
    /infer stage; latency is 9.\d+ ms against a baseline of 5.\d+ ms/,
  ],
  [
    'unexplained',
    'a third of the frames',
    'jetson',
    { lateShare: 0.42, lateMs: 20 },
    /a quarter of the frames/,
    { rates: { gate: 30 } },
  ],
  [
    'unexplained',
    'our own load rises with it',
    'jetson',
    { networkMs: 24 },
    /infer stage/,
    { now: { networkMs: 10 }, rates: { gate: 30 } },
  ],
  ['unexplained', 'a CPU', 'none', { networkMs: 58 }, /infer stage/],
  [
    'unexplained',
    'the target is missed',
    'jetson',
    { networkMs: 6.5 },
    /over latency.target_ms, 6 ms, with no fault/,
    { config: { latency: { target_ms: 6 } } },
  ],
];

for (const [cause, circumstances, platform, fault, evidence, options] of FAULTS) {
  t.test(`${cause}: ${circumstances}`, async (t) => {
    const simulation = settled(platform, options);
    const healthy = Object.fromEntries(Object.keys(fault).map((key) => [key, simulation.now[key]]));
    t.same(simulation.raised(), []);
    simulation.set(fault);
    t.ok(simulation.secondsUntil(() => simulation.finding(cause)) < TARGET_S - 1, 'is raised in time');
    simulation.run(180);
    const finding = simulation.finding(cause);
    t.match(finding, { camera: null, evidence, remedy: /^[A-Z].+\.$/ }, 'is still active after three minutes');
    t.match(finding.evidence, /^[A-Z](?!.*(\. |null|undefined|NaN)).+\.$/, 'in one sentence');
    t.ok(Object.values(finding.values).every((value) => value === null || Number.isFinite(value)));

    simulation.set(healthy);
    t.ok(simulation.secondsUntil(() => simulation.activeCauses().length === 0) <= TARGET_S, 'clears');
    t.same(
      simulation.run(60).events.map(({ type, finding }) => [type, finding.cause]),
      [
        ['finding_raised', cause],
        ['finding_cleared', cause],
      ],
    );
  });
}

const FROM_THE_START = [
  ['clocks_unlocked', 'jetson', { now: { locked: false, gpuMhz: 306, networkMs: 14 }, vision: { frameMs: 5.3 } }],
  ['thermal_throttle', 'jetson', { now: HOT }],
  ['power_mode', 'jetson', { config: { clocks: { power_mode: 'MAXN' } } }],
  ['gpu_idle', 'discrete', { now: { networkMs: 6, gpuMhz: 345 }, vision: { frameMs: 1.3 } }],
  ['gpu_contention', 'jetson', { now: { otherGpuPct: 80, networkMs: 11 } }],
  ['cpu_contention', 'none', { now: { otherCores: 1.7, waitMs: 35 } }],
  ['cpu_contention', 'jetson', { now: { ...STARVED, schedstat: false } }],
  ['memory_pressure', 'jetson', { now: { memoryPressurePct: 35 } }],
  ['overload', 'none', { now: { networkMs: 100 } }],
  ['overload', 'none', { now: { networkMs: 1500 } }],
  ['over_current', 'jetson', { now: { overCurrentPerS: 40, networkMs: 8 }, config: { latency: { target_ms: 6 } } }],
  ['unexplained', 'jetson', { config: { latency: { target_ms: 3 } } }],
];

for (const [cause, platform, options] of FROM_THE_START) {
  t.test(`${cause} is found when it is there from the start (${JSON.stringify(options)})`, async (t) => {
    const simulation = new Simulation(platform, options);
    t.same(simulation.run(TARGET_S).activeCauses(), [cause]);
    t.same(simulation.run(180).activeCauses(), [cause]);
    t.equal(simulation.events.length, 1);
  });
}

t.test('a stored baseline shows a slowdown that is there from the start', async (t) => {
  const { stored } = settled('jetson');
  const run = (now) => new Simulation('jetson', { stored: new Map(stored), now }).run(TARGET_S).activeCauses();
  t.same(run({ networkMs: 9 }), ['unexplained']);
  t.same(run({ networkMs: 9, overCurrentPerS: 30 }), ['over_current']);
  t.same(run({ networkMs: 9, powerMode: '15W' }), ['power_mode']);
});

t.test('a mode that needs a reboot comes with the command', async (t) => {
  const reason = 'power mode 7W needs a reboot; when the board may restart, run `sudo nvpmodel -m 3` and answer yes';
  const simulation = settled('jetson', {
    now: { unmetPowerMode: { reason } },
    config: { clocks: { power_mode: '7W' } },
  });
  t.match(simulation.finding('power_mode').remedy, 'sudo nvpmodel -m 3');
});

t.test('overload advises a rate that ends it', async (t) => {
  const options = { now: { networkMs: 30 }, rates: { gate: 25, yard: 30 } };
  const simulation = settled('jetson', options);
  t.same(simulation.activeCauses(), ['overload']);
  const max_fps = Number(/max_fps to ([\d.]+) on each camera/.exec(simulation.finding('overload').remedy)[1]);
  t.same(settled('jetson', { ...options, config: { cameras: { gate: { max_fps }, yard: { max_fps } } } }).raised(), []);
  simulation.feeds.gate.fps = simulation.feeds.yard.fps = 10;
  t.same(simulation.run(TARGET_S).activeCauses(), []);
});

t.test('several causes are active at once, and clear one by one', async (t) => {
  const simulation = settled('jetson', { rates: { gate: 30, yard: 30, door: 5 }, config: NO_GUARD });
  simulation.set({ ...HOT, ...STARVED, waitMs: 14, availableMb: 100 }).lose('door');
  t.same(simulation.run(TARGET_S).activeCauses(), [
    'camera_lost',
    'cpu_contention',
    'memory_pressure',
    'overload',
    'thermal_throttle',
  ]);
  t.match(simulation.finding('overload').remedy, /^Fix thermal_throttle and cpu_contention/);
  t.same(simulation.set({ otherCores: 0.1, waitMs: 0 }).run(TARGET_S).activeCauses(), [
    'camera_lost',
    'memory_pressure',
    'thermal_throttle',
  ]);
});

t.test('a lost camera is raised at once, and clears when it returns', async (t) => {
  const simulation = settled('jetson', { rates: { gate: 15, yard: 15 } });
  simulation.lose('yard');
  t.match(simulation.finding('camera_lost'), { camera: 'yard', evidence: /does not answer/ });
  t.equal(simulation.run(20).finding('camera_lost').values.lost_s, 20);
  simulation.stream('yard');
  t.same(simulation.run(4).activeCauses(), []);
});

t.test('a camera that sends a frame every ten seconds is diagnosed from its last few', async (t) => {
  const simulation = new Simulation('discrete', { rates: { gate: 0.1 } }).run(400);
  t.same(simulation.set({ gpuMhz: 345, networkMs: 40 }).run(40).activeCauses(), ['gpu_idle']);
  t.same(simulation.set({ gpuMhz: 1980, networkMs: 1 }).run(40).activeCauses(), []);
  t.equal(simulation.events.length, 2);
});
