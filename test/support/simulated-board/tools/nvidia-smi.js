import { quit, say, standIn } from './stand-in.js';

const { tree, args } = standIn('nvidia-smi');
const LOCKED_MHZ = 'simulation/gpu-locked-mhz';
const PERSISTENCE = 'simulation/gpu-persistence';
const [IDLE_MHZ, TOP_MHZ] = [345, 1980];
const SOFTWARE_THERMAL = 0x20;

const after = (flag) => args[args.indexOf(flag) + 1];
const optionValue = (name) => args.find((arg) => arg.startsWith(`${name}=`))?.slice(name.length + 1);

function gpuFields() {
  const { profile, gpuLoadPct = 0, gpuC = 40, throttled, gpuReasonMask = 0 } = tree.conditions;
  if (profile === 'thor') return { 'utilization.gpu': gpuLoadPct };
  const mhz = (tree.has(LOCKED_MHZ) && tree.number(LOCKED_MHZ)) || (gpuLoadPct > 50 ? TOP_MHZ : IDLE_MHZ);
  const mask = gpuReasonMask | (throttled ? SOFTWARE_THERMAL : 0);
  return {
    'utilization.gpu': gpuLoadPct,
    'clocks.gr': throttled ? Math.min(mhz, 900) : mhz,
    'clocks.max.gr': TOP_MHZ,
    'clocks.mem': 2619,
    'clocks.max.mem': 2619,
    'temperature.gpu': gpuC,
    'power.draw': '71.25',
    'clocks_throttle_reasons.active': `0x${mask.toString(16).padStart(16, '0')}`,
    persistence_mode: tree.has(PERSISTENCE) && tree.number(PERSISTENCE) ? 'Enabled' : 'Disabled',
  };
}

function answer(fields, rowsOf) {
  const print = () => {
    const rows = rowsOf().map((row) =>
      fields
        .split(',')
        .map((field) => row[field] ?? '[N/A]')
        .join(', '),
    );
    if (rows.length > 0) say(...rows);
  };
  print();
  if (args.includes('-lms')) setInterval(print, Number(after('-lms')));
}

function change(path, value) {
  if (tree.conditions.notRoot) quit(4, 'The current user does not have permission to change this.');
  tree.write(path, value);
  say('All done.');
}

if (tree.conditions.noDriver) quit(9, 'NVIDIA-SMI has failed: no driver answers.');
if (optionValue('--query-gpu')) answer(optionValue('--query-gpu'), () => [gpuFields()]);
else if (optionValue('--query-compute-apps')) {
  answer(optionValue('--query-compute-apps'), () =>
    (tree.conditions.gpuProcesses ?? []).map(({ pid, name, memoryMb }) => ({
      pid,
      process_name: name,
      used_memory: memoryMb,
    })),
  );
} else if (optionValue('--lock-gpu-clocks')) {
  if (tree.conditions.gpuLockUnsupported)
    quit(0, 'Locked clocks are not supported on this GPU; moving on.', 'All done.');
  change(LOCKED_MHZ, optionValue('--lock-gpu-clocks').split(',')[0]);
} else if (args.includes('--reset-gpu-clocks')) change(LOCKED_MHZ, 0);
else if (args.includes('-pm')) change(PERSISTENCE, after('-pm'));
else if (args.includes('-q')) say('  GPU Slowdown Temp      : 92 C', '  GPU Max Operating Temp : 87 C');
else quit(2, 'Invalid combination of input arguments.');
