import { quit, standIn } from './stand-in.js';

const { tree, args } = standIn('systemctl');
const INACTIVE = 3;

const { activeUnits = [], restartingUnits = [] } = tree.conditions;

if (args[0] === 'is-active' && activeUnits.includes(args.at(-1))) quit(0, 'active');
quit(INACTIVE, restartingUnits.includes(args.at(-1)) ? 'activating' : 'inactive');
