import { execFileSync } from 'node:child_process';
import { createRequire } from 'node:module';
import Ajv from 'ajv';
import { packagePath } from '../../dist/common/package.js';

// A plain `tsc` leaves them as they were. After a full build this finds nothing to do.
execFileSync(process.execPath, [packagePath('scripts/write-schemas.js')]);

const ajv = new Ajv({ allowUnionTypes: true });

/** Gives a function that says what is wrong with a value, or null. The schema is found as a user would find it. */
export function checkerOf(name) {
  const validate = ajv.compile(createRequire(import.meta.url)(`steadyframe/schemas/${name}.json`));
  return (value) => (validate(value) ? null : ajv.errorsText(validate.errors));
}
