// What the package exports: the types of what a subscriber receives. The JSON Schemas are generated from them.
import type { Health } from './health/payload.js';
import type { EventBody } from './mqtt/event-bodies.js';
import type {
  CountsBody,
  Envelope,
  PauseReply,
  ResetCountsReply,
  SnapshotReply,
  TrackedBody,
} from './mqtt/payloads.js';
import type { RequestId } from './mqtt/request.js';

export type { CameraHealth, HealthState } from './health/payload.js';
export type { Cause, Finding } from './mqtt/event-bodies.js';
export type { CameraState, Detection, Envelope, EventType, TrackedDetection } from './mqtt/payloads.js';

/** `cameras/NAME/detections` */
export interface DetectionsPayload extends Envelope, TrackedBody {}

/** `cameras/NAME/counts` */
export interface CountsPayload extends Envelope, CountsBody {}

/** `health` */
export interface HealthPayload extends Envelope, Health {}

/** What every event has. Discard repeats by `id`. */
export interface EventHead extends Envelope {
  id: string;
}

/** `events` */
export type EventPayload = EventHead & EventBody;

/** `replies/COMMAND`, when the command failed or was refused. */
export interface FailedReply extends Envelope {
  request_id: RequestId;
  ok: false;
  error: string;
}

export interface SuccessfulReply extends Envelope {
  request_id: RequestId;
  ok: true;
}

/** `replies/COMMAND`, for any command. */
export type ReplyPayload = SuccessfulReply | FailedReply;

/** `replies/trigger` */
export type TriggerReplyPayload = (SuccessfulReply & TrackedBody) | FailedReply;

/** `replies/snapshot` */
export type SnapshotReplyPayload = (SuccessfulReply & SnapshotReply) | FailedReply;

/** `replies/pause` and `replies/resume` */
export type PauseReplyPayload = (SuccessfulReply & PauseReply) | FailedReply;

/** `replies/reset_counts` */
export type ResetCountsReplyPayload = (SuccessfulReply & ResetCountsReply) | FailedReply;
