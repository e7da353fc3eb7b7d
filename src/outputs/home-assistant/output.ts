import { monotonicMs } from '../../common/time.js';
import type { Settings } from '../../config/settings.js';
import { topicNameProblem } from '../../config/topic-names.js';
import type { MqttConnection } from '../mqtt/connection.js';
import type { MqttOutput } from '../mqtt/output.js';
import { RetainedTopics } from '../mqtt/retained-topics.js';
import type { IncomingMessage } from '../mqtt/session.js';
import type { OutputContext } from '../output.js';
import { announcementsOf, discoveryTopic, MAX_ENTITIES, nodeIdOf, rootOf } from './discovery.js';

export const MIN_REPEAT_GAP_MS = 5000;
/** Spreads a fleet's answers to one birth. */
const MAX_JITTER_MS = 500;
const MAX_EARLIER_PREFIXES = 4;
const MAX_NOTE_BYTES = 1024;
/** What a broker holds beyond it is cleared at a later connect. */
const MAX_HELD_TOPICS = 4 * MAX_ENTITIES;
/** Retains the discovery prefix in use, for a later run that has another prefix or has discovery off. */
const NOTE_TOPIC = 'home_assistant';

/** Keeps the broker's discovery topics for this device equal to what the settings call for. */
export class HomeAssistantOutput {
  private settings: Settings;
  private announced = new Map<string, string>();
  private readonly earlierPrefixes = new Set<string>();
  private readonly retained: RetainedTopics;
  private owesStatus = false;
  private repeatedMs = Number.NEGATIVE_INFINITY;
  private repeatTimer: NodeJS.Timeout | null = null;

  private readonly connection: MqttConnection;

  constructor(
    private readonly context: OutputContext,
    private readonly mqtt: MqttOutput,
  ) {
    this.settings = context.settings();
    this.connection = mqtt.connection;
    this.retained = new RetainedTopics({ sendAcknowledged: (message) => this.connection.sendAnywhere(message) });
  }

  start(): void {
    const { connection } = this;
    connection.on('connect', () => this.retained.resendAll());
    connection.on('room', () => this.flush());
    connection.on('message', (message) => this.onNote(message));
    connection.on('outside', (message) => this.onOutside(message));
    connection.subscribe(NOTE_TOPIC);
    this.reconfigure({ settings: this.settings });
  }

  stop(): void {
    clearTimeout(this.repeatTimer ?? undefined);
  }

  /** Sends only what has changed. */
  reconfigure({ settings }: { settings: Settings }): void {
    const before = this.announced;
    this.settings = settings;
    this.announced = this.wanted();
    this.subscribe();
    for (const topic of before.keys()) if (!this.announced.has(topic)) this.retained.clear(topic);
    for (const [topic, payload] of this.announced) if (before.get(topic) !== payload) this.retained.set(topic, payload);
  }

  private get noteTopic(): string {
    return `${rootOf(this.settings)}/${NOTE_TOPIC}`;
  }

  private wanted(): Map<string, string> {
    const { enabled, discovery_prefix } = this.settings.home_assistant;
    if (!enabled) return new Map();
    const { payloads, leftOut } = announcementsOf(this.settings);
    if (leftOut > 0) {
      this.context.log.warn(
        `Home Assistant is told of ${MAX_ENTITIES} entities, the limit, and not of the last ${leftOut}; ` +
          'name fewer zones, lines or classes',
      );
    }
    return new Map([[this.noteTopic, discovery_prefix], ...payloads]);
  }

  /** A device that never had discovery on asks for nothing outside its own topics, which some brokers punish. */
  private subscribe(): void {
    const { device_id, home_assistant } = this.settings;
    const { enabled, discovery_prefix, birth_topic } = home_assistant;
    const prefixes = [...this.earlierPrefixes, ...(enabled ? [discovery_prefix] : [])];
    const filters = prefixes.map((prefix) => discoveryTopic(prefix, '+', device_id, '+'));
    this.connection.subscribeOutside(enabled ? [...filters, birth_topic] : filters);
  }

  private onNote({ topic, payload, retained }: IncomingMessage): void {
    if (topic !== NOTE_TOPIC || !retained || payload.length === 0 || payload.length > MAX_NOTE_BYTES) return;
    const prefix = payload.toString();
    if (prefix === this.announced.get(this.noteTopic)) return;
    const isPrefix = prefix.split('/').every((level) => topicNameProblem(level) === null);
    if (isPrefix && this.earlierPrefixes.size < MAX_EARLIER_PREFIXES) this.earlierPrefixes.add(prefix);
    this.subscribe();
    if (!this.announced.has(this.noteTopic)) this.retained.clear(this.noteTopic);
  }

  private onOutside({ topic, payload, retained }: IncomingMessage): void {
    const { device_id, home_assistant } = this.settings;
    if (topic === home_assistant.birth_topic) {
      // A stored birth comes with a connect, which has just sent everything.
      if (home_assistant.enabled && !retained && payload.equals(Buffer.from('online'))) this.repeatSoon();
    } else if (this.announced.has(topic)) {
      // A device that had our id by mistake clears our entities when it is renamed.
      if (payload.length === 0) this.repeatSoon();
    } else if (retained && topic.split('/').at(-3) === nodeIdOf(device_id) && this.retained.size < MAX_HELD_TOPICS) {
      this.retained.clear(topic);
    }
  }

  /** However many ask, it happens once in each gap, and always after the last of them. */
  private repeatSoon(): void {
    const waitMs = Math.max(0, this.repeatedMs + MIN_REPEAT_GAP_MS - monotonicMs()) + Math.random() * MAX_JITTER_MS;
    this.repeatTimer ??= setTimeout(() => {
      this.repeatTimer = null;
      this.repeatedMs = monotonicMs();
      this.retained.resendAll();
      this.owesStatus = true;
      this.flush();
      this.mqtt.publisher.resendStates();
    }, waitMs).unref();
  }

  private flush(): void {
    this.retained.flush();
    this.owesStatus &&= !this.connection.sendAcknowledged({ topic: 'status', payload: 'online', retain: true });
  }
}
