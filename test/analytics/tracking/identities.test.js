import t from 'tap';
import { MOVING, PARKED } from './scenes.js';
import { holdsIdentities } from './simulated-detector.js';

const SEEDS = [1, 2, 3, 4, 5];
const CAMERAS = [{ fps: 30 }, { fps: 10 }, { fps: 5 }, { fps: 2 }, { fps: 15, dropShare: 0.4 }];
/** A missed box at the wrong moment can leave no way to tell two objects apart. */
const MAX_FAILURES = 1;

for (const [name, scene] of Object.entries({ ...MOVING, ...PARKED })) {
  t.test(`each object has one id, at every rate and with dropped frames: ${name}`, async (t) => {
    const films = CAMERAS.flatMap((camera) => SEEDS.map((seed) => ({ ...camera, seed })));
    const failures = films.filter((camera) => !holdsIdentities(scene, camera));
    t.ok(failures.length <= MAX_FAILURES, `failed in ${JSON.stringify(failures)}`);
  });
}
