import { Agent, type Dispatcher, Pool, ProxyAgent } from 'undici';
import { UserError } from '../common/errors.js';

/**
 * The first of these variables that is set. Each also has a STEADYFRAME_ form, because GStreamer would send the cameras'
 * traffic through a proxy that the standard variables name.
 */
function firstVariable(env: NodeJS.ProcessEnv, ...names: string[]): { name: string; value: string } | undefined {
  return names
    .flatMap((name) => [`STEADYFRAME_${name.toUpperCase()}`, name, name.toUpperCase()])
    .map((name) => ({ name, value: env[name]?.trim() ?? '' }))
    .find(({ value }) => value !== '');
}

/** As curl reads `NO_PROXY`: a name also matches its subdomains. */
function isExempt({ hostname, port, protocol }: URL, list: string): boolean {
  const hosts = [hostname, `${hostname}:${port || (protocol === 'https:' ? 443 : 80)}`];
  return list
    .toLowerCase()
    .split(/[\s,]+/)
    .map((entry) => entry.replace(/^\*?\./, ''))
    .some((entry) => entry === '*' || (entry !== '' && hosts.some((host) => `.${host}`.endsWith(`.${entry}`))));
}

/** The proxy that the environment names for this address, if any. */
export function proxyFor(url: URL, env: NodeJS.ProcessEnv): URL | null {
  const named = firstVariable(env, `${url.protocol.slice(0, -1)}_proxy`, 'all_proxy', 'http_proxy');
  if (!named || isExempt(url, firstVariable(env, 'no_proxy')?.value ?? '')) return null;
  const address = named.value.includes('://') ? named.value : `http://${named.value}`;
  if (URL.canParse(address) && /^https?:/i.test(address)) return new URL(address);
  // The value may hold a password, so it is not quoted.
  throw new UserError(
    'bad_config',
    `${named.name} is not an HTTP proxy`,
    'set it as http://HOST:PORT or http://USER:PASSWORD@HOST:PORT',
  );
}

function agentFor(proxy: URL): Dispatcher {
  const login = `${decodeURIComponent(proxy.username)}:${decodeURIComponent(proxy.password)}`;
  const token = proxy.username ? `Basic ${Buffer.from(login).toString('base64')}` : undefined;
  return new ProxyAgent({ uri: proxy.origin, token });
}

/** Chooses the proxy for each host, because a download may be redirected. `onRoute` is called with each choice. */
export function proxyDispatcher(env: NodeJS.ProcessEnv, onRoute: (url: URL, proxy: URL | null) => void): Dispatcher {
  return new Agent({
    factory(origin) {
      const url = new URL(origin);
      const proxy = proxyFor(url, env);
      onRoute(url, proxy);
      return proxy ? agentFor(proxy) : new Pool(origin);
    },
  });
}
