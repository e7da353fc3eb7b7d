import type { Writable } from 'node:stream';
import winston from 'winston';
import { printable } from '../text.js';
import { LOG_LEVELS, type Log, type LogLevel } from './log.js';
import type { Redactor } from './redactor.js';
import { RepeatCollapser } from './repeat-collapser.js';

export const MAX_LINE_LENGTH = 4000;

const SYSLOG_PRIORITIES: Record<LogLevel, number> = { error: 3, warn: 4, info: 6, debug: 7 };

interface LogOptions {
  level: LogLevel;
  redactor: Redactor;
  stream?: Writable;
  env?: NodeJS.ProcessEnv;
}

export interface FlushableLog extends Log {
  /** Writes the counts of repeated lines that are still pending. Call it before the process ends. */
  flush(): void;
  setLevel(level: LogLevel): void;
}

const { format } = winston;

/** Redaction comes first: a secret that was escaped or truncated would no longer be recognised. */
function sanitise(message: string, redactor: Redactor): string {
  const line = printable(redactor.redact(message).trimEnd());
  return line.length > MAX_LINE_LENGTH ? `${line.slice(0, MAX_LINE_LENGTH)}...` : line;
}

const JOURNAL_LINE = format.printf(({ level, message }) => `<${SYSLOG_PRIORITIES[level as LogLevel]}>${message}`);
const TIMED_LINE = format.combine(
  format.timestamp(),
  format.printf(({ timestamp, level, message }) => `${timestamp} ${level.padEnd(5)} ${message}`),
);

export function createLog({ level, redactor, stream = process.stderr, env = process.env }: LogOptions): FlushableLog {
  // A desktop's terminals inherit JOURNAL_STREAM from the session that systemd started.
  const forJournal = Boolean(env.JOURNAL_STREAM) && !('isTTY' in stream && stream.isTTY);
  // One for each level, so that a flood of warnings cannot crowd out an error.
  const collapsers = new Map<string, RepeatCollapser>(
    LOG_LEVELS.map((level) => [
      level,
      new RepeatCollapser((message) => logger.log({ level, message, isRepeatCount: true })),
    ]),
  );
  const filter = format((entry) => {
    if (entry.isRepeatCount) return entry;
    const message = sanitise(entry.message as string, redactor);
    return collapsers.get(entry.level)?.shouldWrite(message) ? { ...entry, message } : false;
  });
  const logger: winston.Logger = winston.createLogger({
    level,
    levels: SYSLOG_PRIORITIES,
    // The logger's format runs even for a disabled level, so the transport's does the work.
    format: format.combine(),
    transports: new winston.transports.Stream({
      stream,
      format: format.combine(filter(), forJournal ? JOURNAL_LINE : TIMED_LINE),
    }),
  });
  // A closed pipe or a full disk must not stop detection, and there is nowhere left to report it.
  stream.on('error', () => {});

  return {
    error: (message) => logger.error(message),
    warn: (message) => logger.warn(message),
    info: (message) => logger.info(message),
    debug: (message) => logger.debug(message),
    setLevel: (next) => {
      logger.level = next;
    },
    flush: () => {
      for (const collapser of collapsers.values()) collapser.flush();
    },
  };
}
