import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readFileSync, statSync } from 'node:fs';
import { createServer as createHttpServer } from 'node:http';
import { createServer } from 'node:https';
import { connect } from 'node:net';
import { join } from 'node:path';
import { parseEnv } from 'node:util';
import t from 'tap';
import { packagePath } from '../../dist/common/package.js';
import { writeProgram } from '../install/checkout.js';
import { makeBundle } from '../install/machine.js';
import { makeCa } from '../outputs/mqtt/certificates.js';
import { scratchFolder } from '../support/cli.js';

const MODEL = Buffer.alloc(100_000, 'weights');
const PASSWORD = "p@ss'word";
const ca = makeCa(scratchFolder(t), 'ca');
const { certFile, keyFile } = ca.issue('localhost', 'DNS:localhost,IP:127.0.0.1');

async function listen(t, server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => server.close().closeAllConnections());
  return server.address().port;
}

// As a release on GitHub does, it sends the client on to another host.
const port = await listen(
  t,
  createServer({ cert: readFileSync(certFile), key: readFileSync(keyFile) }, (request, response) => {
    if (request.url === '/moved') response.end(MODEL);
    else response.writeHead(302, { location: `https://127.0.0.1:${port}/moved` }).end();
  }),
);

/** It requires a login, and connects to nothing but that server. */
async function startProxy(t) {
  const hosts = [];
  const server = createHttpServer().on('connect', ({ url, headers }, client) => {
    client.on('error', () => {});
    if (headers['proxy-authorization'] !== `Basic ${btoa(`me:${PASSWORD}`)}`) {
      client.end('HTTP/1.1 407 Proxy Authentication Required\r\n\r\n');
      return;
    }
    hosts.push(url.split(':')[0]);
    client.write('HTTP/1.1 200 OK\r\n\r\n');
    client.pipe(connect(port, '127.0.0.1').on('error', () => client.destroy())).pipe(client);
  });
  const host = `127.0.0.1:${await listen(t, server)}`;
  return { hosts, host, url: `http://me:${encodeURIComponent(PASSWORD)}@${host}` };
}

/** In a process of its own, which trusts the server. Returns what it printed. */
async function download(t, env) {
  const file = join(scratchFolder(t), 'model.onnx');
  const sha256 = createHash('sha256').update(MODEL).digest('hex');
  const wanted = { name: 'net', url: `https://localhost:${port}/model.onnx`, bytes: MODEL.length, sha256, file };
  const script = `import { ensureDownloaded } from ${JSON.stringify(packagePath('dist/models/download.js'))};
    await ensureDownloaded(${JSON.stringify(wanted)}, console).catch((error) => console.log(error.message));`;
  const options = { env: { NODE_EXTRA_CA_CERTS: ca.caFile, ...env } };
  const output = await new Promise((resolve) => {
    execFile(process.execPath, ['--input-type=module', '-e', script], options, (_, out, err) => resolve(out + err));
  });
  return { output, saved: existsSync(file) };
}

t.jobs = 2;

for (const [what, envOf, hosts] of [
  ['HTTPS_PROXY', (url) => ({ HTTPS_PROXY: url, https_proxy: '' }), ['localhost', '127.0.0.1']],
  ['all_proxy without a scheme', (url) => ({ all_proxy: url.slice('http://'.length) }), ['localhost', '127.0.0.1']],
  ['NO_PROXY, for each host', (url) => ({ https_proxy: url, NO_PROXY: 'lan, LOCALHOST' }), ['127.0.0.1']],
]) {
  t.test(`the download honours ${what}`, async (t) => {
    const proxy = await startProxy(t);
    t.match(await download(t, envOf(proxy.url)), { saved: true });
    t.strictSame(proxy.hosts, hosts);
  });
}

t.test('a fault of the proxy is named, and its password is not', async (t) => {
  const { host } = await startProxy(t);
  for (const [address, reason] of [
    [`http://me:secret@${host}`, new RegExp(`through the proxy ${host} \\(.*407`)],
    [`socks5://me:secret@${host}`, /HTTPS_PROXY is not an HTTP proxy/],
  ]) {
    const { output, saved } = await download(t, { HTTPS_PROXY: address });
    t.match({ output, saved }, { output: reason, saved: false });
    t.notMatch(output, 'secret');
  }
});

t.test('a name in NO_PROXY also matches its subdomains', async (t) => {
  const { proxyFor } = await import('../../dist/models/proxy.js');
  const isDirect = (no_proxy) => !proxyFor(new URL('https://files.site.test'), { https_proxy: 'proxy:3128', no_proxy });
  for (const list of ['*', 'site.test', '.site.test', '*.site.test', 'a,files.site.test:443'])
    t.ok(isDirect(list), list);
  for (const list of ['', ',', 'ite.test', 'site.test:80']) t.notOk(isDirect(list), list);
});

t.test("the installer's own steps and the service use the proxy that it was run with", async (t) => {
  const proxy = await startProxy(t);
  const { install, config, read, root, machine, system } = await makeBundle(t);
  const node = join(root, 'node/bin/node');
  const noteEnv = `echo "STEADYFRAME_HTTPS_PROXY=$STEADYFRAME_HTTPS_PROXY" >'${machine}/step.env'`;
  writeProgram(node, `if [[ $1 == */steps.js ]]; then ${noteEnv}; fi\n${readFileSync(node, 'utf8')}`);
  const { status, stderr } = await install(config(), { https_proxy: proxy.url, NO_PROXY: 'localhost' });
  t.equal(status, 0);
  t.notMatch(stderr, 'word');
  await download(t, parseEnv(readFileSync(join(machine, 'step.env'), 'utf8')));
  t.strictSame(proxy.hosts.splice(0), ['localhost', '127.0.0.1']);

  t.equal((await install()).status, 0, 'an upgrade without the variables');
  const [, file] = /^EnvironmentFile=-(.*)/m.exec(read('etc/systemd/system/steadyframe.service'));
  t.equal(statSync(join(system, file)).mode & 0o777, 0o600);
  t.match(await download(t, parseEnv(read(file))), { saved: true });
  t.strictSame(proxy.hosts, ['127.0.0.1']);
});
