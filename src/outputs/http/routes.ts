import type { IncomingMessage } from 'node:http';
import { json as parseJson } from 'node:stream/consumers';
import { messageOf, UserError } from '../../common/errors.js';
import type { Log } from '../../common/log/log.js';
import type { Redactor } from '../../common/log/redactor.js';
import { monotonicMs } from '../../common/time.js';
import type { OutputContext } from '../output.js';
import type { Auth } from './auth.js';
import type { History } from './history.js';
import type { Metrics } from './metrics.js';
import { pageFile } from './page-files.js';
import { json, Refusal, type Reply, text } from './response.js';
import { judgeShapes } from './shapes.js';
import { cameraNamed, frame, snapshot } from './snapshots.js';

export const MAX_BODY_BYTES = 128 * 1024;
const CHALLENGE = { 'www-authenticate': 'Bearer realm="steadyframe"' };

export interface Site {
  context: OutputContext;
  gate: Auth;
  history: History;
  metrics(): Promise<Metrics>;
  log: Log;
  redactor: Redactor;
}

interface Call extends Site {
  request: IncomingMessage;
  query: URLSearchParams;
  /** What the path's group holds, decoded. */
  name: string;
}

interface Route {
  path: RegExp;
  method?: 'POST';
  /** Needs no token, as it tells nothing of this device. */
  isOpen?: true;
  /** Without a token, any local user is served, as on the status socket. */
  isForAnyUser?: true;
  serve(call: Call): Reply | Promise<Reply>;
}

function noToken(): Refusal {
  return new Refusal(401, 'the token is missing or wrong; send the header "Authorization: Bearer TOKEN"', CHALLENGE);
}

async function front({ gate, request }: Call): Promise<Reply> {
  if (gate.admits(request)) return pageFile('index.html');
  return { ...(await pageFile('sign-in.html')), status: 401, headers: CHALLENGE };
}

function signIn({ gate, request }: Call): Reply {
  if (!gate.hasToken(request)) throw noToken();
  return { ...text('signed in'), headers: { 'set-cookie': gate.openSession(request) } };
}

function signOut({ gate, request }: Call): Reply {
  return { ...text('signed out'), headers: { 'set-cookie': gate.closeSession(request) } };
}

function healthz({ context }: Call): Reply {
  const { state } = context.health();
  return text(state, state === 'starting' || state === 'failing' ? 503 : 200);
}

function healthPayload({ bus: { envelopes }, health }: OutputContext) {
  // It is numbered apart from the topic, where a gap would mean loss.
  return { ...envelopes.next('http/health', monotonicMs()), ...health() };
}

/** A camera's settings are picked key by key, so that its source cannot get out. */
function pageState({ context, history, gate, query }: Call): Reply {
  const cameras = Object.entries(context.settings().cameras).map(([name, { zones, lines, masks }]) => ({
    name,
    shapes: { zones, lines, masks },
    counts: context.counts(name),
  }));
  const { run, device } = context.bus.envelopes.next('http/page', 0);
  const known = (key: string): number => (query.get('run') === run && Number(query.get(key))) || 0;
  const past = history.after({ atMs: known('at_ms'), seq: known('seq') });
  return json({
    run,
    device,
    nowMs: monotonicMs(),
    signedIn: gate.needsToken,
    health: context.health(),
    cameras,
    ...past,
  });
}

async function shapes({ context, request, name }: Call): Promise<Reply> {
  if (!(Number(request.headers['content-length']) <= MAX_BODY_BYTES)) {
    const reason = `the body needs a Content-Length of at most ${MAX_BODY_BYTES} bytes; draw fewer corners`;
    throw new Refusal(413, reason, { connection: 'close' });
  }
  const drawn = await parseJson(request).catch(() => null);
  return json(judgeShapes(drawn, cameraNamed(context, name)));
}

const ROUTES: Route[] = [
  { path: /^\/metrics$/, isForAnyUser: true, serve: async ({ metrics }) => (await metrics()).scrape() },
  { path: /^\/healthz$/, isForAnyUser: true, serve: healthz },
  { path: /^\/health$/, isForAnyUser: true, serve: ({ context }) => json(healthPayload(context)) },
  { path: /^\/cameras\/([^/]+)\/snapshot\.jpg$/, serve: ({ context, name, query }) => snapshot(context, name, query) },
  { path: /^\/$/, isOpen: true, serve: front },
  { path: /^\/assets\/([^/]+)$/, isOpen: true, serve: ({ name }) => pageFile(name) },
  { path: /^\/page\/sign-in$/, method: 'POST', isOpen: true, serve: signIn },
  { path: /^\/page\/sign-out$/, method: 'POST', isOpen: true, serve: signOut },
  { path: /^\/page\/state$/, serve: pageState },
  { path: /^\/page\/frame\/([^/]+)$/, serve: ({ context, name, query }) => frame(context, name, query) },
  { path: /^\/page\/shapes\/([^/]+)$/, method: 'POST', serve: shapes },
];

async function route(site: Site, request: IncomingMessage): Promise<Reply> {
  site.gate.checkOrigin(request);
  const [, path = '', search] = /^([^?]*)(.*)$/.exec(request.url ?? '') ?? [];
  const found = ROUTES.find((candidate) => candidate.path.test(path));
  if (!found?.isOpen && !site.gate.admits(request)) throw noToken();
  if (!found) {
    throw new Refusal(404, 'nothing is here; there are /, /metrics, /healthz, /health and /cameras/NAME/snapshot.jpg');
  }
  if (!found.isForAnyUser) await site.gate.checkLocalUser(request);
  const methods = found.method ? [found.method] : ['GET', 'HEAD'];
  if (!methods.includes(request.method ?? '')) {
    throw new Refusal(405, `that method is not served here; use ${methods[0]}`, { allow: methods.join(', ') });
  }
  const name = decodeURIComponent(found.path.exec(path)?.[1] ?? '');
  return found.serve({ ...site, request, name, query: new URLSearchParams(search) });
}

/** Never rejects. */
export function answer(site: Site, request: IncomingMessage): Promise<Reply> {
  return route(site, request).catch((error) => {
    const reason = site.redactor.redact(messageOf(error));
    if (error instanceof Refusal) return { ...text(reason, error.status), headers: error.headers };
    if (error instanceof UserError) return text(reason, 400);
    if (error instanceof URIError) return text('the path has a stray %; percent-encode the name as UTF-8', 400);
    site.log.error(`an HTTP request failed: ${reason}`);
    return text("that failed; the daemon's log says why", 500);
  });
}
