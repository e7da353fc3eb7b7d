import { existsSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { makeBundle, writeIn } from '../install/machine.js';

t.test(
  'a failed upgrade puts back the store as it was before its migration, and one that works drops it',
  async (t) => {
    const { install, config, root, system, read } = await makeBundle(t);
    await install(config());
    const store = 'var/lib/steadyframe/steadyframe.db';
    const migrated = { [store]: 'new', [`${store}-wal`]: 'new', [`${store}.previous`]: 'old' };
    writeIn(system, migrated);
    writeIn(root, { behaviour: '' });
    t.match(await install(), { status: 1, stderr: 'rolled back' });
    t.strictSame([read(store), existsSync(join(system, `${store}-wal`))], ['old', false]);

    writeIn(system, migrated);
    writeIn(root, { behaviour: 'Waiting for the model: offline' });
    t.match(await install(), { status: 0 });
    t.strictSame([read(store), existsSync(join(system, `${store}.previous`))], ['new', false]);
  },
);
