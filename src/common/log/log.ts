export const LOG_LEVELS = ['error', 'warn', 'info', 'debug'] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];

export type Log = Record<LogLevel, (message: string) => void>;

export const NO_LOG = Object.fromEntries(LOG_LEVELS.map((level) => [level, (_: string) => {}])) as Log;
