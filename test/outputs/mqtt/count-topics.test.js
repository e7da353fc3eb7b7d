import t from 'tap';
import { CountTopics } from '../../../dist/outputs/mqtt/count-topics.js';
import { until } from '../../support/wait.js';

function topicsAt(maxHz) {
  const rig = { people: 0, published: [] };
  const topics = new CountTopics({
    countsOf: (camera) => ({ camera, objects: { person: rig.people } }),
    publish: ({ objects }) => rig.published.push(objects.person),
    maxHz: () => maxHz,
  });
  const see = (people, urgent) => {
    rig.people = people;
    topics.onChange('gate', urgent);
  };
  return Object.assign(rig, { topics, see });
}

t.test('nothing is published before the totals are known, and nothing twice', async (t) => {
  const { topics, see, published } = topicsAt(10);
  see(1, true);
  see(2, true);
  t.strictSame(published, []);
  topics.start();
  see(2, true);
  t.strictSame(published, [2]);
});

t.test('of the changes that come too soon, the latest follows', async (t) => {
  const { topics, see, published } = topicsAt(20);
  topics.start();
  see(1, true);
  for (const people of [2, 3, 4]) see(people, false);
  await until('the latest', () => published.length > 1);
  t.strictSame(published, [1, 4]);
});

t.test('a lost camera or a reset bypasses the rate limit', async (t) => {
  const { topics, see, published } = topicsAt(0.001);
  topics.start();
  see(1, true);
  see(2, false);
  await new Promise((resolve) => setTimeout(resolve, 20));
  see(3, true);
  t.strictSame(published, [1, 3]);
});
