/** The fields of a health message that `watch` reads. */
export function healthOf(fields) {
  return {
    state: 'ok',
    cameras: { gate: { state: 'streaming', fps: 15 } },
    latency_ms: { p50: 4.6, p99: 9.1, baseline: 4.5 },
    findings: [],
    interval_s: 3600,
    ...fields,
  };
}
