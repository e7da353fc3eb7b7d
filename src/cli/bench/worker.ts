import { serveRequest } from '../../common/subprocess/worker-server.js';
import { withLocalDetector } from '../local-detector.js';
import { type BenchFlags, measure } from './session.js';

// The worker process that measures one half of `bench --compare-clocks`.

const HANDLERS = {
  measure: (flags: BenchFlags) =>
    withLocalDetector(flags, { allowUnknownFamily: true }, (local) => measure(local, flags)),
};

export type Requests = typeof HANDLERS;

serveRequest(HANDLERS);
