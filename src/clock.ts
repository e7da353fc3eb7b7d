/** CLOCK_MONOTONIC in milliseconds. The daemon, the vision process and the addon all read this one clock. */
export function monotonicMs(): number {
  return Number(process.hrtime.bigint()) / 1e6;
}
