import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, UserError } from '../../common/errors.js';
import type { DetectionsBody } from '../../common/types/detections.js';
import type { Health, HttpHealth } from '../../common/types/health.js';
import type { Reconfiguration } from '../../config/changes.js';
import { readToken } from '../../config/http-token.js';
import { splitListenAddress } from '../../config/key-formats.js';
import type { OutputContext } from '../output.js';
import { History } from './history.js';
import type { Listener } from './listener.js';
import type { Metrics } from './metrics.js';
import type { Site } from './routes.js';

export const RETRY_MS = 5000;

const TROUBLES: Record<string, string> = {
  EADDRINUSE: 'another program has the port; give http.listen another, or set it to off',
  EACCES: 'a port below 1024 needs privileges; give http.listen a higher one',
  EADDRNOTAVAIL: 'this machine does not have that address; check http.listen, or use 0.0.0.0',
};

function urlOf(host: string, port: number): string {
  const reachable = { '0.0.0.0': '127.0.0.1', '::': '::1' }[host] ?? host;
  return `http://${reachable.includes(':') ? `[${reachable}]` : reachable}:${port}/`;
}

/** The daemon's HTTP side. It is never fatal: when it cannot listen it says why, and keeps trying. */
export class HttpOutput {
  private readonly state: HttpHealth = {
    port: null,
    error: null,
    connections: 0,
    requests: 0,
    turned_away: 0,
    cut_off: 0,
  };
  private serving: AbortController | null = null;
  private listener: Listener | null = null;
  /** Null while HTTP is off. */
  private history: History | null = null;
  private loadingMetrics: Promise<Metrics> | null = null;
  private metrics: Metrics | null = null;

  /** With `anyPort` it takes any free port when its own is taken. */
  constructor(
    private readonly context: OutputContext,
    private readonly anyPort = false,
  ) {
    context.bus
      .on('result', ({ body }) => this.onResult(body))
      .on('event', (event, atMs) => this.history?.onEvent(event, atMs))
      .on('boardReading', (reading) => this.history?.onReading(reading));
  }

  /** Also starts again, with the settings and the token as they are now. */
  start(): void {
    this.stop();
    const isOff = this.context.settings().http.listen === 'off';
    this.history = isOff ? null : (this.history ?? new History());
    if (!this.history) return;
    this.serving = new AbortController();
    void this.keepTrying(this.history, this.serving.signal);
  }

  reconfigure({ changes }: Reconfiguration): void {
    if (changes.some(({ path }) => path[0] === 'http')) this.start();
  }

  stop(): void {
    this.serving?.abort();
    this.listener?.close();
    this.listener = null;
    Object.assign(this.state, { port: null, error: null });
  }

  healthSection(): Pick<Health, 'http'> {
    return { http: this.history && { ...this.state } };
  }

  private onResult({ camera, latency_ms }: DetectionsBody): void {
    this.history?.onLatency(latency_ms.total);
    this.metrics?.onLatency(camera, latency_ms.total);
  }

  private async keepTrying(history: History, stop: AbortSignal): Promise<void> {
    while (!stop.aborted) {
      try {
        return await this.listen(history, stop);
      } catch (error) {
        if (!stop.aborted) this.report(error);
      }
      await sleep(RETRY_MS, undefined, { signal: stop }).catch(() => {});
    }
  }

  private async listen(history: History, stop: AbortSignal): Promise<void> {
    const { context, anyPort } = this;
    const { log, redactor } = context;
    const { http } = context.settings();
    const token = readToken(http);
    redactor.add([token ?? '']);
    const [{ Listener }, { Auth }] = await Promise.all([import('./listener.js'), import('./auth.js')]);
    const site: Site = { context, log, redactor, history, gate: new Auth(token), metrics: () => this.loadMetrics() };
    const { host, port } = splitListenAddress(http.listen);
    const open = async (wanted: number): Promise<void> => {
      const listener = new Listener({
        host,
        port: wanted,
        traffic: this.state,
        answer: async (request) => (await import('./routes.js')).answer(site, request),
      });
      const given = await listener.open();
      if (stop.aborted) return listener.close();
      this.listener = listener;
      Object.assign(this.state, { port: given, error: null });
      log.info(`the live page is at ${urlOf(host, given)}`);
    };
    await open(port).catch((error) => (anyPort && error.code === 'EADDRINUSE' ? open(0) : Promise.reject(error)));
  }

  private report(error: unknown): void {
    const { code = 'an error' } = error as NodeJS.ErrnoException;
    const isToken = error instanceof UserError;
    const trouble = isToken ? 'http.token_file cannot be used' : (TROUBLES[code] ?? `${code}; check http.listen`);
    if (trouble === this.state.error) return;
    this.state.error = trouble;
    const { listen } = this.context.settings().http;
    this.context.log.warn(
      `HTTP cannot listen on ${listen} (${isToken ? messageOf(error) : trouble}); ` +
        `detection goes on, and it is tried again every ${RETRY_MS / 1000} s`,
    );
  }

  /** A daemon that is never scraped does not carry the library. */
  private loadMetrics(): Promise<Metrics> {
    this.loadingMetrics ??= import('./metrics.js').then(({ Metrics }) => {
      this.metrics = new Metrics(this.context);
      return this.metrics;
    });
    return this.loadingMetrics;
  }
}
