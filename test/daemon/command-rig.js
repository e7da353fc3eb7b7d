import { until } from '../support/wait.js';

/** Gives a function that sends a command to device `rig`, and waits for its reply. */
export function commander(broker, { payloads }) {
  let requests = 0;
  return async (name, fields = {}) => {
    const id = `request-${requests++}`;
    await broker.publish(`steadyframe/rig/commands/${name}`, JSON.stringify({ request_id: id, ...fields }));
    return until(`the reply to ${name}`, () => payloads(`replies/${name}`).find((reply) => reply.request_id === id));
  };
}
