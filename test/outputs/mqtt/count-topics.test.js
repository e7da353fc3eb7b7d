import t from 'tap';
import { CountTopics } from '../../../dist/outputs/mqtt/count-topics.js';
import { until } from '../../support/wait.js';

function feedsAt(maxHz) {
  const rig = { people: 0, published: [] };
  const feeds = new CountTopics({
    countsOf: (camera) => ({ camera, objects: { person: rig.people } }),
    publish: ({ objects }) => rig.published.push(objects.person),
    maxHz: () => maxHz,
  });
  const see = (people, urgent) => {
    rig.people = people;
    feeds.onChange('gate', urgent);
  };
  return Object.assign(rig, { feeds, see });
}

t.test('nothing goes out before the totals are known, and nothing twice', async (t) => {
  const { feeds, see, published } = feedsAt(10);
  see(1, true);
  see(2, true);
  t.strictSame(published, []);
  feeds.start();
  see(2, true);
  t.strictSame(published, [2]);
});

t.test('of the changes that come too soon, the latest follows', async (t) => {
  const { feeds, see, published } = feedsAt(20);
  feeds.start();
  see(1, true);
  for (const people of [2, 3, 4]) see(people, false);
  await until('the latest', () => published.length > 1);
  t.strictSame(published, [1, 4]);
});

t.test('a lost camera or a reset does not wait for its turn', async (t) => {
  const { feeds, see, published } = feedsAt(0.001);
  feeds.start();
  see(1, true);
  see(2, false);
  await new Promise((resolve) => setTimeout(resolve, 20));
  see(3, true);
  t.strictSame(published, [1, 3]);
});
