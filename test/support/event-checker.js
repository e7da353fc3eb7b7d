import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { connectAsync } from 'mqtt';

const WRITER = fileURLToPath(new URL('event-writer.js', import.meta.url));

/** Holds what event-writer.js said it had stored, over all its lives, against what arrived. */
export class EventChecker {
  stored = new Set();
  /** The writer's last `state`. */
  state = null;
  /** In the order of first arrival. */
  arrived = new Map();
  repeats = 0;
  changedRepeats = 0;

  /** Takes a line of the writer's output, also from a console that cuts lines short or adds its own. */
  takeLine(line) {
    const [, id] = /\bstored ([0-9a-f]{16}-\d+)\s*$/.exec(line) ?? [];
    const [, state] = /\bstate (\{"made".*"held_mb":[\d.]+\})\s*$/.exec(line) ?? [];
    // A cut can leave the start of an id, which reads as an earlier one.
    if (id) this.stored.add(id);
    if (state) this.state = JSON.parse(state);
  }

  takePayload(text) {
    const { id, run, seq } = JSON.parse(text);
    // Known by its place in its run, so that a repeat under a new id is caught.
    const first = this.arrived.get(`${run}/${seq}`);
    if (!first) this.arrived.set(`${run}/${seq}`, { id, run, seq, text });
    else if (first.text === text) this.repeats++;
    else this.changedRepeats++;
  }

  /**
   * Subscribes with a session that outlasts the connection. To miss nothing across a restart, the broker has to be
   * started `persistent` and stopped with `shutDown`.
   */
  async subscribe(t, url, topic = 'steadyframe/writer/events') {
    const client = await connectAsync(url, { clientId: 'event-checker', clean: false, reconnectPeriod: 100 });
    t.teardown(() => client.endAsync(true));
    client.on('error', () => {}).on('message', (_, payload) => this.takePayload(payload.toString()));
    await client.subscribeAsync(topic, { qos: 1 });
  }

  missing() {
    const ids = new Set([...this.arrived.values()].map(({ id }) => id));
    return [...this.stored].filter((id) => !ids.has(id));
  }

  /** `faults` is all zeros when the promise was kept. More may arrive than were stored: a kill can beat the line. */
  verdict() {
    const firsts = [...this.arrived.values()];
    const places = new Map(firsts.map(({ id }, place) => [id, place]));
    const storedPlaces = [...this.stored].filter((id) => places.has(id)).map((id) => places.get(id));
    const follows = ({ run, seq }, before) => seq === (before?.run === run ? before.seq + 1 : 1);
    return {
      stored: this.stored.size,
      arrived: firsts.length,
      repeats: this.repeats,
      faults: {
        missing: this.stored.size - storedPlaces.length,
        out_of_order: storedPlaces.filter((place, index) => place < storedPlaces[index - 1]).length,
        breaks_in_seq: firsts.filter((event, index) => !follows(event, firsts[index - 1])).length,
        changed_repeats: this.changedRepeats,
        shared_ids: firsts.length - places.size,
      },
    };
  }
}

export const NO_FAULTS = { missing: 0, out_of_order: 0, breaks_in_seq: 0, changed_repeats: 0, shared_ids: 0 };

/** Starts event-writer.js on this machine, with its output going to `checker`. `flags` are its own, without dashes. */
export function startWriter(t, checker, flags, { env = {}, nodeFlags = [] } = {}) {
  const args = Object.entries(flags).flatMap(([name, value]) => [`--${name}`, String(value)]);
  const child = spawn(process.execPath, [...nodeFlags, WRITER, ...args], { stdio: ['ignore', 'pipe', 'pipe'], env });
  const closed = once(child, 'close');
  const writer = {
    pid: child.pid,
    log: [],
    async kill() {
      child.kill('SIGKILL');
      const [status] = await closed;
      if (status !== null) throw new Error(`the writer ended by itself: ${writer.log.join('\n')}`);
    },
  };
  checker.state = null;
  createInterface(child.stdout).on('line', (line) => checker.takeLine(line));
  createInterface(child.stderr).on('line', (line) => writer.log.push(line));
  t.teardown(() => writer.kill());
  return writer;
}
