import { say, standIn } from './stand-in.js';

say(standIn('timedatectl').tree.conditions.timeUnsynchronised ? 'no' : 'yes');
