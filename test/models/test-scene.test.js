import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { packagePath } from '../../dist/common/package.js';
import { scratchFolder } from '../support/cli.js';

const file = join(scratchFolder(t), 'test-scene.onnx');
execFileSync(process.execPath, [packagePath('scripts/make-test-scene.js'), file]);
t.ok(readFileSync(file).equals(readFileSync(packagePath('assets/test-scene.onnx'))), 'its script makes the model');
