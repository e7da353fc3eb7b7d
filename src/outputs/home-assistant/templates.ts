/** Escapes text as a Jinja string literal. */
export function literal(text: string): string {
  const escaped = (character: string): string => `\\U${character.codePointAt(0)?.toString(16).padStart(8, '0')}`;
  return `'${text.replace(/[^\w -]/gu, escaped)}'`;
}

/** Jinja expressions for a value in a JSON payload. It is unknown when a step of its path is missing or null. */
export interface JsonPath {
  value: string;
  isKnown: string;
}

/** It uses `get`, because with `.` or `[]`, a missing key such as `items` resolves to the dictionary's method. */
export function jsonPath(...path: string[]): JsonPath {
  const steps = path.map((name) => `.get(${literal(name)})`);
  return {
    value: `value_json${steps.join('')}`,
    isKnown: `value_json is defined and ${steps.reduce((outer, step) => `(${outer} or {})${step}`, 'value_json')} is not none`,
  };
}

/** Home Assistant shows `None` as unknown. A cleared topic is not JSON, so it is unknown too. */
export function stateTemplate({ value, isKnown }: JsonPath, show = (known: string): string => known): string {
  return `{{ (${show(value)}) if ${isKnown} else None }}`;
}

/** `show` must return an expression for a dictionary. */
export function attributesTemplate({ value, isKnown }: JsonPath, show: (known: string) => string): string {
  return `{{ (${show(value)} if ${isKnown} else {}) | tojson }}`;
}

export function onIf(condition: string): string {
  return `'ON' if ${condition} else 'OFF'`;
}
