import { EMC, Kernel, RAILS } from '../kernel.js';
import { quit, say, standIn } from './stand-in.js';

const { tree, args } = standIn('tegrastats');
const kernel = new Kernel(tree);
const { profile } = kernel;
const [release] = profile.l4t;

function timestamp() {
  const [, year, month, day, time] = /(\d+)-(\d+)-(\d+)T(.{8})/.exec(new Date().toISOString());
  return `${month}-${day}-${year} ${time}`;
}

function cores({ cpuLoadPct = 5 }) {
  const each = kernel.cpus.map((cpu, core) =>
    kernel.isOnline(core) ? `${cpuLoadPct}%@${Math.floor(kernel.mhz(cpu, 'cur'))}` : 'off',
  );
  return `CPU [${each.join(',')}]`;
}

/** Without root there is no GPU or memory clock, and each release drops more. */
function engines({ tegrastatsAsRoot, gpuAbsent, gpuGated }) {
  const load = profile.gpuFolder ? `${Math.round(tree.number(`${profile.gpuFolder}/load`) / 10)}%` : '';
  if (!tegrastatsAsRoot) return [release < 36 && 'EMC_FREQ 0%', release < 38 && `GR3D_FREQ ${load}`];
  const mhz = gpuAbsent || gpuGated ? 0 : Math.floor(kernel.mhz(kernel.gpu, 'cur'));
  const clock = { 35: mhz, 36: `[${mhz}]`, 38: `[${mhz},${mhz},${mhz}]` }[release];
  return [
    `EMC_FREQ 3%@${Math.floor(tree.number(`${EMC}/rate`) / 1e6)}`,
    `GR3D_FREQ ${load}@${clock}`,
    'VIC off',
    'APE 174',
  ];
}

function temperatures() {
  return profile.zones.map((type) => {
    const path = `${kernel.zonePath(type)}/temp`;
    return tree.has(path) && `${type.split('-')[0]}@${tree.number(path) / 1000}C`;
  });
}

function rails({ tegrastatsAsRoot }) {
  if (release < 36 && !tegrastatsAsRoot) return [];
  return Object.keys(profile.rails).map((name, index) => {
    const milliwatts =
      (tree.number(`${RAILS}/in${index + 1}_input`) * tree.number(`${RAILS}/curr${index + 1}_input`)) / 1000;
    return `${name} ${milliwatts}mW/${milliwatts}mW`;
  });
}

function printLine() {
  const now = tree.conditions;
  if (now.tegrastats === 'dead') process.exit(1);
  if (now.tegrastats === 'silent') return;
  const memory = `RAM ${now.ramUsedMb ?? 2000}/${profile.ramMb}MB (lfb 20x4MB) SWAP ${now.swapUsedMb ?? 0}/3810MB (cached 0MB)`;
  const line = [timestamp(), memory, cores(now), ...engines(now), ...temperatures(), ...rails(now)]
    .filter(Boolean)
    .join(' ');
  say(now.tegrastats === 'garbled' ? [...line].reverse().join('') : line);
}

if (args.includes('--stop')) quit(0, 'This would have ended every tegrastats on the board.');
setInterval(printLine, args[0] === '--interval' ? Number(args[1]) : 1000);
