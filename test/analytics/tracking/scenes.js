// Scenes for `simulateFrames`, in pixels and seconds. A person is 50 by 150 and walks at 110 a second, and a car is 200 by 90.
import { sceneBoxes } from '../../support/scene.js';
import { boxAround } from './simulated-detector.js';

const person = (place, more) => ({ boxAt: (s) => boxAround(...place(s), 50, 150), labelAt: () => 'person', ...more });
const car = (place, more) => ({ boxAt: (s) => boxAround(...place(s), 200, 90), ...more });
const from = (startS, actor) => ({ ...actor, boxAt: (s) => (s < startS ? null : actor.boxAt(s)) });
const pillar = (x, width) => ({ boxAt: () => boxAround(x, 300, width, 600), isScenery: true });
const parked = (x = 1000) => car(() => [x, 300]);
/** Level with the parked car after 6 s. */
const passing = (speed, more) => car((s) => [1000 + speed * (s - 6), 312], more);
const pullingAway = (s, startS) => 40 * Math.max(0, s - startS) ** 2;
const shape = (label) => ({
  boxAt: (s) => sceneBoxes({ width: 1280, height: 720 }, s)[label],
  labelAt: () => label,
});

export const MOVING = {
  'people who walk both ways': {
    seconds: 8,
    actors: [
      person((s) => [110 * s, 500]),
      from(
        1,
        person((s) => [900 - 110 * s, 420]),
      ),
      person((s) => [90 * s, 200]),
    ],
  },
  'a car from above, and one behind it': {
    seconds: 6,
    actors: [0, 500].map((behind) => ({ boxAt: (s) => boxAround(300, 300 * s - behind, 90, 200) })),
  },
  'a fast car': {
    seconds: 5,
    actors: [
      from(
        1,
        car((s) => [500 * s, 300]),
      ),
    ],
  },
  'a person who comes closer': {
    seconds: 8,
    actors: [{ boxAt: (s) => boxAround(300 + 300 / (10 - s), 100 + 900 / (10 - s), 300 / (10 - s), 900 / (10 - s)) }],
  },
  'a person who walks in a circle': {
    seconds: 14,
    actors: [person((s) => [500 + 200 * Math.cos(s / 2), 400 + 200 * Math.sin(s / 2)])],
  },
  'a person who waits, then walks on': { seconds: 9, actors: [person((s) => [100 + 80 * Math.max(0, s - 5), 300])] },
  'a person who passes behind a pillar': { seconds: 8, actors: [pillar(500, 90), person((s) => [110 * s, 300])] },
  "the demo's shapes, which turn on the spot": {
    seconds: 14,
    actors: ['red_square', 'green_circle', 'blue_diamond'].map(shape),
  },
  'objects that score 0.3 to 0.5': {
    seconds: 6,
    actors: [0.3, 0.4, 0.5].map((score, lane) =>
      from(
        1,
        person((s) => [110 * s, 300 * lane], { scoreAt: () => score }),
      ),
    ),
  },
  'a class that flickers': {
    seconds: 8,
    actors: [car((s) => [150 * s, 300], { labelAt: (_, random) => (random() < 0.6 ? 'car' : 'truck') })],
  },
};

export const PARKED = {
  'a car passes a parked one': { seconds: 10, actors: [from(3, passing(300)), parked()] },
  'a car creeps past a parked one': { seconds: 12, actors: [passing(70), parked()] },
  'a car passes behind a parked one': { seconds: 10, actors: [parked(), from(3, passing(250))] },
  'a car passes a row of parked ones': {
    seconds: 11,
    actors: [from(2, passing(200)), parked(780), parked(1000), parked(1220)],
  },
  'a bus hides a parked car': {
    seconds: 14,
    actors: [{ boxAt: (s) => boxAround(1000 + 150 * (s - 8), 290, 600, 170), labelAt: () => 'bus' }, parked()],
  },
  'a car stops in front of a parked one, then leaves': {
    seconds: 15,
    actors: [car((s) => [1000 - pullingAway(-s, -7) + pullingAway(s, 10), 312]), parked()],
  },
  'one of two parked cars leaves': { seconds: 10, actors: [car((s) => [1180 + pullingAway(s, 6), 300]), parked()] },
};
