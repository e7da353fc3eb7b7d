/** A Jinja string that holds just this text. */
export function literal(text: string): string {
  const escaped = (character: string): string => `\\U${character.codePointAt(0)?.toString(16).padStart(8, '0')}`;
  return `'${text.replace(/[^\w -]/gu, escaped)}'`;
}

/** A value in a JSON payload, which is unknown when a step of its path is missing or null. */
export interface Place {
  value: string;
  isKnown: string;
}

/** It uses `get`, since after `.` or `[]` Jinja takes a missing `items` or `copy` for the dictionary's method. */
export function placeOf(...path: string[]): Place {
  const steps = path.map((name) => `.get(${literal(name)})`);
  return {
    value: `value_json${steps.join('')}`,
    isKnown: `value_json is defined and ${steps.reduce((outer, step) => `(${outer} or {})${step}`, 'value_json')} is not none`,
  };
}

/** Home Assistant shows `None` as unknown. A cleared topic is not JSON, and gives that too. */
export function stateTemplate({ value, isKnown }: Place, show = (known: string): string => known): string {
  return `{{ (${show(value)}) if ${isKnown} else None }}`;
}

/** `show` gives a dictionary. */
export function attributesTemplate({ value, isKnown }: Place, show: (known: string) => string): string {
  return `{{ (${show(value)} if ${isKnown} else {}) | tojson }}`;
}

export function onIf(condition: string): string {
  return `'ON' if ${condition} else 'OFF'`;
}
