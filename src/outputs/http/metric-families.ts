import { CAMERA_STATES } from '../../common/types/cameras.js';
import type { CountByLabel, CountsBody } from '../../common/types/detections.js';
import { type CameraHealth, HEALTH_STATES, type Health, type LatencyHealth } from '../../common/types/health.js';

type Labels = Record<string, string>;
/** Null and undefined are unknown, and give no series. */
type Value = number | boolean | null | undefined;
type Series = [value: Value, labels?: Labels];

interface Facts {
  device: string;
  health: Health;
  counts: CountsBody[];
  /** The labels that a line can count. */
  labelsOf(camera: string, line: string): string[];
}

export interface Family {
  /** One that ends in `_total` is a counter, and any other a gauge. */
  name: string;
  help: string;
  series(facts: Facts): Series[];
}

/** Prometheus wants base units. Rounding takes away what binary fractions add. */
const times = (factor: number) => (value: number | null | undefined) =>
  typeof value === 'number' ? Number((value * factor).toPrecision(12)) : null;
const [milli, percent, mega, mebi] = [times(1e-3), times(1e-2), times(1e6), times(2 ** 20)];

function family(name: string, help: string, series: Family['series']): Family {
  return { name, help, series };
}

function single(name: string, help: string, value: (health: Health) => Value): Family {
  return family(name, help, ({ health }) => [[value(health)]]);
}

function labelled(
  name: string,
  help: string,
  label: string,
  values: (health: Health) => Record<string, Value>,
): Family {
  return family(name, help, ({ health }) =>
    Object.entries(values(health)).map(([key, value]) => [value, { [label]: key }]),
  );
}

function mapValues<From>(record: Record<string, From>, convert: (value: From) => Value): Record<string, Value> {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, convert(value)]));
}

function perCamera(name: string, help: string, value: (camera: CameraHealth) => Value): Family {
  return labelled(name, help, 'camera', ({ cameras }) => mapValues(cameras, value));
}

function perCore(name: string, help: string, value: (core: Health['board']['cpus'][number]) => Value): Family {
  return labelled(name, help, 'core', ({ board }) => Object.fromEntries(board.cpus.map(value).entries()));
}

function stagesOf({ latency_ms, stages_ms }: Health): Record<string, LatencyHealth> {
  return { total: latency_ms, ...stages_ms };
}

function byLabel(count: CountByLabel, labels: Labels): Series[] {
  return Object.entries(count).map(([label, objects]) => [objects, { ...labels, label }]);
}

/** Zero is known too, and a label that has none is not listed. So each place also gets its sum, with no label. */
function sumOf(count: CountByLabel | null, labels: Labels): Series[] {
  return [[count && Object.values(count).reduce((sum, objects) => sum + objects, 0), labels]];
}

type Counted = (count: CountByLabel, labels: Labels) => Series[];
const inView = (counted: Counted) => (facts: Facts) =>
  facts.counts.flatMap(({ camera, objects }) => (objects ? counted(objects, { camera }) : []));
const inZones = (counted: Counted) => (facts: Facts) =>
  facts.counts.flatMap(({ camera, zones }) =>
    Object.entries(zones ?? {}).flatMap(([zone, count]) => counted(count, { camera, zone })),
  );
const overLines = (counted: Counted) => (facts: Facts) =>
  facts.counts.flatMap(({ camera, lines }) =>
    Object.entries(lines ?? {}).flatMap(([line, total]) =>
      Object.entries(total).flatMap(([direction, count]) => counted(count, { camera, line, direction })),
    ),
  );

/** A counter has to be scraped at 0, or `increase()` misses its first step. */
function crossingsByLabel(facts: Facts): Series[] {
  return overLines((count, labels) => {
    const zeros = facts.labelsOf(labels.camera ?? '', labels.line ?? '').map((label) => [label, 0]);
    return byLabel({ ...Object.fromEntries(zeros), ...count }, labels);
  })(facts);
}

export const FAMILIES: Family[] = [
  family('info', 'Always 1; the labels say what runs.', ({ device, health: { version, backend, model, clocks } }) => [
    [1, { device, version, backend: backend ?? '', model: model?.name ?? '', power_mode: clocks.power_mode ?? '' }],
  ]),
  single('uptime_seconds', 'Since the daemon started.', () => Math.round(process.uptime())),
  family('state', '1 for the state of health, 0 for the others.', ({ health }) =>
    HEALTH_STATES.map((state) => [health.state === state, { state }]),
  ),
  single('findings', 'How many findings stand.', ({ findings }) => findings.length),
  family('finding', '1 for each finding that stands.', ({ health }) =>
    health.findings.map(({ cause, camera }) => [1, { cause, camera: camera ?? '' }]),
  ),

  family('latency_seconds', 'Percentiles of the last 30 s, by stage.', ({ health }) =>
    Object.entries(stagesOf(health)).flatMap(([stage, latency]) =>
      (['50', '95', '99'] as const).map(
        (percentile): Series => [milli(latency[`p${percentile}`]), { stage, percentile }],
      ),
    ),
  ),
  labelled('latency_baseline_seconds', 'What is normal on this device, by stage.', 'stage', (health) =>
    mapValues(stagesOf(health), ({ baseline }) => milli(baseline)),
  ),
  single('wake_ups_total', 'Timed wake-ups of the device.', ({ wake }) => wake?.wake_ups),
  single('thermal_guard_rate_ratio', 'The share of its frames that the thermal guard leaves a camera.', (health) =>
    percent(health.thermal_guard.rate_pct),
  ),

  family('camera_state', "1 for the camera's state, 0 for the others.", ({ health }) =>
    Object.entries(health.cameras).flatMap(([camera, now]) =>
      CAMERA_STATES.map((state): Series => [now.state === state, { camera, state }]),
    ),
  ),
  perCamera('camera_fps', 'Inferred frames a second.', ({ fps }) => fps),
  perCamera('camera_frames_total', 'Frames that arrived.', ({ frames }) => frames),
  perCamera('camera_skipped_frames_total', 'Frames left out on purpose.', ({ skipped }) => skipped),
  perCamera('camera_dropped_frames_total', 'Frames that the detector was too slow for.', ({ dropped }) => dropped),
  perCamera('camera_reconnects_total', 'Times that the stream came back.', ({ reconnects }) => reconnects),

  family('objects', 'In view now.', inView(sumOf)),
  family('objects_by_label', 'In view now, by label.', inView(byLabel)),
  family('zone_objects', 'In the zone now.', inZones(sumOf)),
  family('zone_objects_by_label', 'In the zone now, by label.', inZones(byLabel)),
  family('line_crossings_total', 'Kept across restarts.', overLines(sumOf)),
  family('line_crossings_by_label_total', 'Kept across restarts, by label.', crossingsByLabel),

  single('clocks_locked', "Whether a Jetson's clocks are locked.", ({ clocks }) => clocks.locked),
  single('gpu_clock_hertz', "The GPU's clock.", ({ board }) => mega(board.gpu_mhz)),
  single('gpu_load_ratio', "The GPU's load.", ({ board }) => percent(board.gpu_load_pct)),
  single('emc_clock_hertz', "The memory's clock.", ({ board }) => mega(board.emc_mhz)),
  perCore('cpu_clock_hertz', "Each core's clock.", (core) => mega(core?.mhz)),
  perCore('cpu_load_ratio', "Each core's load.", (core) => percent(core?.load_pct)),
  labelled('temperature_celsius', "Each of the board's sensors.", 'sensor', ({ board }) => board.temps_c),
  labelled('power_watts', "Each of the board's rails.", 'rail', ({ board }) => mapValues(board.rails_mw, milli)),
  single('ram_used_bytes', "The board's memory in use.", ({ board }) => mebi(board.ram_used_mb)),
  single('ram_size_bytes', "All the board's memory.", ({ board }) => mebi(board.ram_total_mb)),
  labelled('resident_memory_bytes', 'Of the daemon and of the vision process.', 'process', ({ memory_mb }) =>
    mapValues(memory_mb, mebi),
  ),

  single('mqtt_connected', 'Whether the broker is there.', ({ mqtt }) => mqtt.connected),
  single('outbox_waiting_events', 'Events that wait for the broker.', ({ outbox }) => outbox.waiting),
  single('outbox_unsaved_events', 'Those of them that are not on the disk.', ({ outbox }) => outbox.in_memory),
  labelled('dropped_total', 'What each queue has dropped.', 'queue', ({ vision, mqtt, outbox, snapshots }) => ({
    results: vision.dropped_results,
    events: outbox.dropped,
    snapshots: snapshots.dropped,
    ...Object.fromEntries(
      Object.entries(mqtt).flatMap(([key, count]) => (key.startsWith('dropped_') ? [[key.slice(8), count]] : [])),
    ),
  })),
  labelled('commands_total', 'Commands over MQTT, each under one outcome.', 'outcome', ({ commands }) => {
    const { in_progress, unanswered: _, ...outcomes } = commands;
    // In health, the accepted include those that failed and those that may yet fail.
    return { ...outcomes, accepted: commands.accepted - commands.failed - in_progress };
  }),
  single('commands_unanswered_total', 'Refused commands that got no reply.', ({ commands }) => commands.unanswered),
  labelled('snapshots_total', 'JPEGs made, and requests that got none.', 'outcome', ({ snapshots }) => ({
    encoded: snapshots.encoded,
    failed: snapshots.failed,
    refused_busy: snapshots.refused_busy,
  })),
  single('vision_restarts_total', 'Times that the vision process was replaced.', ({ vision }) => vision.restarts),
  single('config_reloads_total', 'Reloads that were applied.', ({ config }) => config.reloads),
  single('http_connections', 'Open now.', ({ http }) => http?.connections),
  labelled('http_requests_total', 'Served, or turned away at a limit.', 'outcome', ({ http }) => ({
    served: http?.requests,
    turned_away: http?.turned_away,
  })),
  single('http_connections_cut_off_total', 'Connections that stalled and were reset.', ({ http }) => http?.cut_off),
];
