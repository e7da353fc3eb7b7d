import { execFile, spawnSync } from 'node:child_process';
import { promisify } from 'node:util';
import t from 'tap';
import { packagePath } from '../../dist/common/package.js';
import { scratchFolder } from '../support/cli.js';

const env = { ...process.env, PATH: `${process.env.PATH}:/usr/local/cuda/bin` };
const needsCuda = spawnSync('nvcc', ['--version'], { env }).status === 0 ? {} : { skip: 'nvcc is not installed' };

t.test('a build that was configured without CUDA finds it once it is installed', needsCuda, async (t) => {
  const folder = scratchFolder(t);
  const configure = async (extraEnv) => {
    const options = { env: { ...env, ...extraEnv } };
    return (await promisify(execFile)('cmake', ['-S', packagePath('native'), '-B', folder], options)).stdout;
  };
  t.match(await configure({ CUDACXX: '/bin/false' }), 'no CUDA compiler');
  t.match(await configure({}), 'The CUDA compiler identification is NVIDIA');
});
