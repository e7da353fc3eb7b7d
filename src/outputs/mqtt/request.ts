import type { RequestId } from '../../common/types/commands.js';
export const MAX_COMMAND_BYTES = 4096;
const MAX_REQUEST_ID_LENGTH = 128;

export type ParsedRequest = { id: RequestId; fields: Record<string, unknown> } | { id: null; error: string };

/** Reads a command's payload. An error never quotes it: it may hold anything, and replies go to other readers. */
export function parseRequest(payload: Buffer): ParsedRequest {
  if (payload.length > MAX_COMMAND_BYTES) {
    return { id: null, error: `the payload has ${payload.length} bytes; the limit is ${MAX_COMMAND_BYTES}` };
  }

  let value: unknown;
  try {
    value = JSON.parse(payload.toString().trim() || '{}');
  } catch {
    return { id: null, error: 'the payload is not valid JSON; send an object such as {"request_id": "a1"}' };
  }
  if (typeof value !== 'object' || value === null || Array.isArray(value)) {
    return { id: null, error: 'the payload is not a JSON object; send one such as {"request_id": "a1"}' };
  }

  const fields = value as Record<string, unknown>;
  return { id: readId(fields.request_id), fields };
}

function readId(id: unknown): RequestId {
  if (typeof id === 'string' && id.length <= MAX_REQUEST_ID_LENGTH) return id;
  // Parsing has rounded a larger number, and echoing that would answer some other request.
  if (typeof id === 'number' && Math.abs(id) <= Number.MAX_SAFE_INTEGER) return id;
  return null;
}
