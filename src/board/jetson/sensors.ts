/** A sensor that is powered down reads -256 °C, and `pmic` is a constant. */
export function isLiveSensor(name: string, tempC: number): boolean {
  return tempC > -100 && !name.startsWith('pmic');
}

/** The zone's name as tegrastats prints it, in lower case: `GPU-therm` and `gpu-thermal` are `gpu`. */
export function sensorName(zoneType: string): string {
  return zoneType.toLowerCase().replace(/-therm(?:al)?$|_tegra$|-fan-est$/, '');
}

/** Whether it measures the chip, rather than the carrier board, a Wi-Fi card or the fan's estimate. */
export function isChipSensor(name: string): boolean {
  return /^(?:[bm]?cpu|gpu|tj|soc\d*|cv\d|aux)$/.test(name);
}
