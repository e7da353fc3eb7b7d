import { standIn } from './stand-in.js';

const { tree, args } = standIn('systemctl');
const INACTIVE = 3;

process.exit(args[0] === 'is-active' && tree.conditions.activeUnits?.includes(args.at(-1)) ? 0 : INACTIVE);
