import { messageOf, UserError } from '../../common/errors.js';
import type { Log } from '../../common/log/log.js';
import { monotonicMs } from '../../common/time.js';
import { TokenBucket } from '../../common/token-bucket.js';
import type { CommandHandler, CommandTransport, RequestId } from '../../common/types/commands.js';
import type { CommandCounters } from '../../common/types/health.js';
import type { MqttSettings } from '../../config/settings.js';
import type { MqttConnection } from './connection.js';
import type { Publisher } from './publisher.js';
import type { IncomingMessage } from './session.js';

export const MAX_COMMANDS_PER_S = 200;
export const MAX_COMMANDS_IN_PROGRESS = 128;
export const MAX_REFUSALS_PER_S = 20;
export const MAX_UNKNOWN_NAMES = 64;
const MAX_COMMAND_BYTES = 4096;
const MAX_NAME_LENGTH = 64;
const MAX_REQUEST_ID_LENGTH = 128;
const TOPIC_PREFIX = 'commands/';
const EMPTY_PAYLOAD =
  'nothing was done, because on this connection an empty payload may only be clearing a retained command; send {}';

interface CommandsOptions {
  connection: MqttConnection;
  publisher: Publisher;
  settings: MqttSettings;
  log: Log;
  handlers: Record<string, CommandHandler>;
  transport: CommandTransport;
  nowMs?: () => number;
}

type RefusalCounter = Extract<keyof CommandCounters, `refused_${string}`>;
type ParsedRequest = { id: RequestId; fields: Record<string, unknown> } | { id: null; error: string };

/** Receives requests on `commands/<command>` and replies on `replies/<command>`. */
export class Commands {
  private readonly commandRate = new TokenBucket(MAX_COMMANDS_PER_S);
  private readonly refusalRate = new TokenBucket(MAX_REFUSALS_PER_S);
  private readonly handlers: Map<string, CommandHandler>;
  private readonly nowMs: () => number;
  private readonly unknownNames = new Set<string>();
  private enabled = false;
  private readonly counts: CommandCounters = {
    accepted: 0,
    failed: 0,
    in_progress: 0,
    ignored_retained: 0,
    refused_invalid: 0,
    refused_rate: 0,
    refused_busy: 0,
    unanswered: 0,
  };

  constructor(private readonly options: CommandsOptions) {
    this.handlers = new Map(Object.entries(options.handlers));
    this.nowMs = options.nowMs ?? monotonicMs;
  }

  start(): void {
    const { connection, settings } = this.options;
    connection.on('message', (message) => this.receive(message));
    this.reconfigure(settings);
  }

  reconfigure({ commands }: MqttSettings): void {
    if (commands && !this.enabled) this.options.connection.subscribe(`${TOPIC_PREFIX}+`);
    this.enabled = commands;
  }

  counters(): CommandCounters {
    return { ...this.counts };
  }

  private receive({ topic, payload, retained }: IncomingMessage): void {
    if (!this.enabled || !topic.startsWith(TOPIC_PREFIX)) return;
    const name = topic.slice(TOPIC_PREFIX.length);
    if (retained) {
      this.ignoreRetained();
      return;
    }

    const request = parseRequest(payload);
    const handler = this.handlers.get(name);
    // The rate is checked last, so that a flood of invalid requests cannot use up the limit for valid ones.
    if (!handler) {
      const known = [...this.handlers.keys()].join(', ') || 'none';
      this.refuse('refused_invalid', name, request.id, `unknown command "${name}"; the commands are: ${known}`);
    } else if ('error' in request) {
      this.refuse('refused_invalid', name, request.id, request.error);
    } else if (payload.length === 0 && !this.options.connection.reportsRetain) {
      this.refuse('refused_invalid', name, request.id, EMPTY_PAYLOAD);
    } else if (Object.keys(request.fields).some((field) => field !== 'request_id' && !handler.fields.includes(field))) {
      // A misspelt "camera" would otherwise mean another camera, or all of them.
      const known = ['request_id', ...handler.fields].join(', ');
      const error = `nothing was done, as the request has an unknown field; the fields are ${known}`;
      this.refuse('refused_invalid', name, request.id, error);
    } else if (this.counts.in_progress >= MAX_COMMANDS_IN_PROGRESS) {
      const error = `${MAX_COMMANDS_IN_PROGRESS} commands are already in progress; wait for their replies`;
      this.refuse('refused_busy', name, request.id, error);
    } else if (!this.commandRate.take(this.nowMs())) {
      this.refuse('refused_rate', name, request.id, `too many commands; the limit is ${MAX_COMMANDS_PER_S} a second`);
    } else {
      void this.execute(name, request.id, () => handler.run(request.fields, this.options.transport));
    }
  }

  private async execute(name: string, id: RequestId, handle: () => Promise<object>): Promise<void> {
    const { publisher } = this.options;
    this.counts.accepted++;
    this.counts.in_progress++;
    try {
      const outcome = { request_id: id, ok: true };
      publisher.reply(name, { ...outcome, ...(await handle()), ...outcome });
    } catch (error) {
      this.counts.failed++;
      publisher.reply(name, { request_id: id, ok: false, error: this.errorText(name, error) });
    } finally {
      this.counts.in_progress--;
    }
  }

  private errorText(name: string, error: unknown): string {
    if (error instanceof UserError) return this.options.connection.redact(error.message);
    this.options.log.error(`the ${name} command failed: ${messageOf(error)}`);
    return "internal error; see the device's log";
  }

  private ignoreRetained(): void {
    if (this.counts.ignored_retained++ > 0) return;
    this.options.log.warn('ignoring a retained MQTT command, which would run at every connect; publish without retain');
  }

  private refuse(counter: RefusalCounter, name: string, id: RequestId, error: string): void {
    this.counts[counter]++;
    if (this.refusalRate.take(this.nowMs()) && this.mayReplyOn(name)) {
      this.options.publisher.reply(name, { request_id: id, ok: false, error });
    } else {
      this.counts.unanswered++;
    }
  }

  // Each reply topic keeps a sequence number for the whole run, so the number of topics must be limited.
  private mayReplyOn(name: string): boolean {
    if (this.handlers.has(name) || this.unknownNames.has(name)) return true;
    if (name.length > MAX_NAME_LENGTH || this.unknownNames.size >= MAX_UNKNOWN_NAMES) return false;
    this.unknownNames.add(name);
    return true;
  }
}

/** An error never quotes the payload, which may contain anything, because other clients can read the reply. */
export function parseRequest(payload: Buffer): ParsedRequest {
  if (payload.length > MAX_COMMAND_BYTES) {
    return { id: null, error: `the payload has ${payload.length} bytes; the limit is ${MAX_COMMAND_BYTES}` };
  }

  let value: unknown;
  try {
    value = JSON.parse(payload.toString().trim() || '{}');
  } catch {
    return { id: null, error: 'the payload is not valid JSON; send an object such as {"request_id": "a1"}' };
  }
  if (typeof value !== 'object' || value === null || Array.isArray(value)) {
    return { id: null, error: 'the payload is not a JSON object; send one such as {"request_id": "a1"}' };
  }

  const fields = value as Record<string, unknown>;
  return { id: readId(fields.request_id), fields };
}

function readId(id: unknown): RequestId {
  if (typeof id === 'string' && id.length <= MAX_REQUEST_ID_LENGTH) return id;
  // JSON.parse has rounded a larger number, so echoing it could match another request.
  if (typeof id === 'number' && Math.abs(id) <= Number.MAX_SAFE_INTEGER) return id;
  return null;
}
