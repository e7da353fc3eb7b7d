import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const SHARED = process.env.STEADYFRAME_TEST_DATA ?? fileURLToPath(new URL('../../../shared', import.meta.url));

/** Real models, photos and tool output. Their licences keep them out of this repository. */
export function sharedPath(relative) {
  return join(SHARED, relative);
}

export const needsShared = existsSync(sharedPath('vision')) ? {} : { skip: `no test data in ${SHARED}` };
