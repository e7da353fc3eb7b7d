import type { Writable } from 'node:stream';
import winston from 'winston';
import { printable } from '../text.js';
import { LOG_LEVELS, type Log, type LogLevel } from './log.js';
import type { Redactor } from './redactor.js';
import { RepeatCollapser } from './repeat-collapser.js';

export const MAX_LINE_LENGTH = 4000;

const SYSLOG_PRIORITIES: Record<LogLevel, number> = { error: 3, warn: 4, info: 6, debug: 7 };

export interface LogOptions {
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

function lineFormat(forJournal: boolean): winston.Logform.Format {
  return winston.format.printf(({ level, message }) =>
    forJournal
      ? `<${SYSLOG_PRIORITIES[level as LogLevel]}>${message}`
      : `${new Date().toISOString()} ${level.padEnd(5)} ${message}`,
  );
}

export function createLog({ level, redactor, stream = process.stderr, env = process.env }: LogOptions): FlushableLog {
  // A desktop's terminals inherit JOURNAL_STREAM from the session that systemd started.
  const forJournal = Boolean(env.JOURNAL_STREAM) && !('isTTY' in stream && stream.isTTY);
  const logger = winston.createLogger({
    level: 'debug',
    levels: SYSLOG_PRIORITIES,
    format: lineFormat(forJournal),
    transports: [new winston.transports.Stream({ stream })],
  });
  // A closed pipe or a full disk must not stop detection, and there is nowhere left to report it.
  stream.on('error', () => {});

  let threshold = level;
  const collapsers: RepeatCollapser[] = [];
  const writerFor = (entryLevel: LogLevel): Log[LogLevel] => {
    // One for each level, so that a flood of warnings cannot crowd out an error.
    const collapser = new RepeatCollapser((line) => logger.log({ level: entryLevel, message: line }));
    collapsers.push(collapser);
    return (message) => {
      if (LOG_LEVELS.indexOf(entryLevel) > LOG_LEVELS.indexOf(threshold)) return;
      // Redaction comes first: a secret that was escaped or cut short would no longer be recognised.
      const line = printable(redactor.redact(message).trimEnd());
      collapser.add(line.length > MAX_LINE_LENGTH ? `${line.slice(0, MAX_LINE_LENGTH)}...` : line);
    };
  };
  return {
    error: writerFor('error'),
    warn: writerFor('warn'),
    info: writerFor('info'),
    debug: writerFor('debug'),
    setLevel: (next) => {
      threshold = next;
    },
    flush: () => {
      for (const collapser of collapsers) collapser.flush();
    },
  };
}
