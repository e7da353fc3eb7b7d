import { scratchFolder } from '../support/cli.js';
import { startSimulatedDevice } from '../support/simulated-device.js';

export function recordingLog() {
  const lines = { error: [], warn: [], info: [], debug: [] };
  const log = Object.fromEntries(Object.keys(lines).map((level) => [level, (line) => lines[level].push(line)]));
  return { log, lines };
}

/** A simulated device with a store, in this process. Its events go to `steadyframe/dock/events`. */
export async function startEventDevice(t, mqtt, { stateDir = scratchFolder(t), outbox } = {}) {
  const { log, lines } = recordingLog();
  const device = startSimulatedDevice({ deviceId: 'dock', mqtt, log });
  const { store, bus } = device.startEvents({ stateDir, outbox });
  const stop = () => device.connection.stop().then(() => store.stop());
  t.teardown(stop);
  await store.opened;
  return { ...device, store, bus, lines, stop, counters: () => store.outbox.counters() };
}
