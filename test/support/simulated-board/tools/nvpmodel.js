import { Kernel } from '../kernel.js';
import { ask, quit, say, standIn } from './stand-in.js';

const { tree, args } = standIn('nvpmodel');
const kernel = new Kernel(tree);
const { notRoot, gpuUnused, nvpmodelFails } = tree.conditions;

function rebootInto(mode) {
  tree.set({ reboots: (tree.conditions.reboots ?? 0) + 1 });
  kernel.boot(mode);
  quit(0, 'NVPM WARN: rebooting');
}

function switchTo(id) {
  const mode = kernel.profile.modes.find((candidate) => candidate.id === id);
  if (!mode) quit(255, `NVPM ERROR: request for bad power mode ${id}`);
  if (notRoot || nvpmodelFails)
    quit(255, 'NVPM ERROR: a sysfs file refused the write', 'NVPM ERROR: failed to set power mode!');
  if (mode.gating !== kernel.mode.gating && !gpuUnused) {
    if (args.includes('--force')) rebootInto(mode);
    say(`NVPM WARN: Reboot required for changing to this power mode: ${id}`);
    const answer = ask('NVPM WARN: DO YOU WANT TO REBOOT NOW? enter YES/yes to confirm:');
    if (answer === 'yes' || answer === 'YES') rebootInto(mode);
    quit(234, 'NVPM ERROR: bad input!');
  }
  kernel.applyMode(mode);
}

if (args[0] === '-m') switchTo(Number(args[1]));
else if (args[0] === '-q') say('NVPM WARN: fan mode is not set!', `NV Power Mode: ${kernel.mode.name}`, kernel.mode.id);
else if (args[0] === '-p')
  say(...kernel.profile.modes.map(({ id, name }) => `NVPM VERB: POWER_MODEL: ID=${id} NAME=${name}`));
else quit(255, 'NVPM ERROR: unknown option');
