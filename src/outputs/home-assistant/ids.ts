function escapeBytes(character: string): string {
  return Buffer.from(character).toString('hex').toUpperCase().replace(/../g, '_$&');
}

/**
 * Discovery topics take only letters, digits, `-` and `_`. Here `_` starts either an escaped byte or the `__` between
 * names, so no two lists of names give the same id.
 */
export function idOf(names: string[]): string {
  return names.map((name) => name.replace(/[^A-Za-z0-9-]/gu, escapeBytes)).join('__');
}

export function nodeIdOf(deviceId: string): string {
  return `steadyframe-${idOf([deviceId])}`;
}

/** With `+` for the platform and the entity, it is a filter for all that a device has announced. */
export function discoveryTopic(prefix: string, platform: string, deviceId: string, entityId: string): string {
  return `${prefix}/${platform}/${nodeIdOf(deviceId)}/${entityId}/config`;
}
