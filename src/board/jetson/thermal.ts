import { round } from '../../common/statistics.js';
import type { Sysfs } from '../../common/sysfs.js';
import type { Thermal, Zone } from '../../common/types/board.js';
import { isLiveSensor, sensorName } from './sensors.js';

const THERMAL = 'sys/class/thermal';
const CLOCK_COOLER = /^(?:thermal-)?(?:cpufreq|devfreq)-|-balanced$|-throttle-alert$/;
const HOT_SURFACE_C = 70;
/** Every module throttles 5 to 7 degrees under its critical trip. */
const MAX_BELOW_CRITICAL_C = 15;

/** What stays the same from one reading to the next. */
export interface ThermalLayout {
  zones: { path: string; name: string; throttleC: number | null }[];
  coolers: { path: string; name: string }[];
}

/** Not simply the lowest passive trip: from L4T 36 that one only raises the hot-surface alert. */
async function throttlePointOf(sysfs: Sysfs, zone: string): Promise<number | null> {
  const trips = await Promise.all(
    (await sysfs.list(zone, /^trip_point_\d+_type$/)).map(async (path) => ({
      type: await sysfs.text(path),
      tempC: await sysfs.number(path.replace(/type$/, 'temp'), 1000),
    })),
  );
  const tripsOf = (wanted: string): number[] =>
    trips.flatMap(({ type, tempC }) => (type === wanted && tempC !== null ? [tempC] : []));
  const [criticalC = 0] = tripsOf('critical');
  const candidates = tripsOf('passive').filter(
    (tempC) => tempC > Math.max(HOT_SURFACE_C, criticalC - MAX_BELOW_CRITICAL_C),
  );
  return candidates.length > 0 ? Math.min(...candidates) : null;
}

/** The cooling devices that throttle clocks. */
export async function findCoolers(sysfs: Sysfs): Promise<ThermalLayout['coolers']> {
  return (await sysfs.named(THERMAL, /^cooling_device\d+$/, 'type')).filter(({ name }) => CLOCK_COOLER.test(name));
}

export async function findThermalLayout(sysfs: Sysfs): Promise<ThermalLayout> {
  const named = (await sysfs.named(THERMAL, /^thermal_zone\d+$/, 'type')).filter(({ name }) => name !== '');
  const zones = await Promise.all(
    named.map(async ({ path, name }) => ({
      path,
      name: sensorName(name),
      throttleC: await throttlePointOf(sysfs, path),
    })),
  );
  return { zones, coolers: await findCoolers(sysfs) };
}

/** Null when none can be read. */
export async function readActiveCoolers(sysfs: Sysfs, coolers: ThermalLayout['coolers']): Promise<string[] | null> {
  const states = await Promise.all(coolers.map(({ path }) => sysfs.number(`${path}/cur_state`)));
  if (states.every((state) => state === null)) return null;
  return coolers.filter((_, index) => (states[index] ?? 0) > 0).map(({ name }) => name);
}

export function tightestOf(zones: Zone[]): Thermal['tightest'] {
  const limited = zones.flatMap(({ name, tempC, throttleC }) =>
    throttleC === null ? [] : [{ name, tempC, throttleC, headroomC: round(throttleC - tempC, 1) }],
  );
  return limited.sort((a, b) => a.headroomC - b.headroomC)[0] ?? null;
}

export async function readThermal(sysfs: Sysfs, layout: ThermalLayout): Promise<Thermal> {
  const [active, temps] = await Promise.all([
    readActiveCoolers(sysfs, layout.coolers),
    Promise.all(layout.zones.map(({ path }) => sysfs.number(`${path}/temp`, 1000))),
  ]);
  const zones = layout.zones.flatMap(({ name, throttleC }, index) => {
    const tempC = temps[index] ?? null;
    return tempC !== null && isLiveSensor(name, tempC) ? [{ name, tempC, throttleC }] : [];
  });
  return { throttled: active && active.length > 0, activeCoolers: active ?? [], zones, tightest: tightestOf(zones) };
}
