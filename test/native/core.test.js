import t from 'tap';
import { packagePath } from '../../dist/common/package.js';

t.spawn(packagePath('build/test/core_test'), [], 'the C++ core');
t.test('the CUDA path', { skip: 'it needs a GPU; bench/gpu-check.sh runs it' });
