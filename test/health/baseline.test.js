import t from 'tap';
import { isProvisional } from '../../dist/health/baseline.js';
import { Simulation, settled } from './simulation.js';

const near = (t, actual, wanted) => t.ok(Math.abs(actual / wanted - 1) < 0.04, `${actual} is near ${wanted}`);

t.test('it is provisional until it has held for half a minute', async (t) => {
  const simulation = new Simulation('jetson').run(3);
  t.equal(simulation.baseline(), null);
  t.ok(isProvisional(simulation.run(5).baseline()));
  t.notOk(isProvisional(simulation.run(30).baseline()));
  near(t, simulation.baseline().ms.total, 5.4);
  near(t, simulation.baseline().ms.infer, 5.07);
});

t.test('it follows a sustained improvement, but neither a brief one nor a slowdown', async (t) => {
  const simulation = settled('jetson');
  simulation.set({ networkMs: 2 }).run(8).set({ networkMs: 5 }).run(60);
  near(t, simulation.baseline().ms.infer, 5.07);
  near(t, simulation.set({ networkMs: 4 }).run(40).baseline().ms.infer, 4.05);
  near(t, simulation.set({ networkMs: 5 }).run(3600).baseline().ms.infer, 4.05);
});

for (const [handicap, now, recovered] of [
  ['clocks_unlocked', { locked: false }, { locked: true }],
  ['thermal_throttle', { throttled: true }, { throttled: false }],
]) {
  t.test(`taken with ${handicap} it is provisional, and is replaced by one without the fault`, async (t) => {
    for (const networkMs of [2, 5.5]) {
      const simulation = settled('jetson', { now, config: { latency: { thermal_guard: false } } }).run(100);
      t.match(simulation.baseline(), { handicaps: [handicap], sustained: true });
      t.ok(isProvisional(simulation.baseline()));
      simulation.set({ ...recovered, networkMs }).run(40);
      t.notOk(isProvisional(simulation.baseline()));
      near(t, simulation.baseline().ms.infer, networkMs);
      t.same(simulation.raised(), [handicap]);
    }
  });
}

t.test('a change of setup starts another baseline, and the first is kept', async (t) => {
  const { stored } = settled('jetson');
  const slower = (options, prepare = () => {}) => {
    const simulation = new Simulation('jetson', { stored, now: { networkMs: 15 }, ...options });
    prepare(simulation);
    return simulation.run(40).raised();
  };
  const changes = {
    model: { vision: { model: { sha256: 'cd34', input_size: '416x416' } } },
    'input size': { vision: { model: { sha256: 'ab12', input_size: '640x640' } } },
    backend: { vision: { backend: 'torch' } },
    'device or threads': { vision: { device: 'another' } },
    'wake-up': { vision: { wake: { mode: 'off' } } },
    'number of cameras': { rates: { gate: 15, yard: 15 } },
    max_fps: { config: { cameras: { gate: { max_fps: 2 } } } },
    'a cloned card': { config: { device_id: 'twin' } },
  };
  for (const [what, options] of Object.entries(changes)) t.same(slower(options), [], what);
  t.same(
    slower({}, (simulation) => simulation.stream('gate', 3840, 2160)),
    [],
    'frame size',
  );
  t.same(slower({ config: { health: { interval_s: 9 } } }), ['unexplained'], 'a setting with no bearing');
});

t.test('a reset accepts the current latency, also after a restart', async (t) => {
  const simulation = settled('jetson').set({ networkMs: 9 }).run(20);
  t.same(simulation.activeCauses(), ['unexplained']);
  simulation.monitor.diagnosis.baselines.reset();
  t.same(simulation.run(40).activeCauses(), []);
  t.same(simulation.raised(), ['unexplained']);
  t.same(settled('jetson', { stored: simulation.stored, now: { networkMs: 9 } }).raised(), []);
});

t.test('a record of a later format is ignored', async (t) => {
  const { stored } = settled('jetson');
  for (const key of stored.keys()) stored.set(key, JSON.stringify({ format: 2, modes: 'something else' }));
  near(t, settled('jetson', { stored, now: { networkMs: 9 } }).baseline().ms.infer, 9.1);
});
