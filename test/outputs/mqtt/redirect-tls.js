// Preloaded into a daemon: every TLS connection goes to a port on loopback, and no name is ever looked up.
import tls from 'node:tls';

const { connect } = tls;
tls.connect = (options) => connect({ ...options, host: '127.0.0.1', port: Number(process.env.REDIRECT_TLS_PORT) });
