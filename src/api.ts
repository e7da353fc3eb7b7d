// What the package exports: the types of what a subscriber receives. The JSON Schemas are generated from them.

import type { Envelope } from './common/envelope.js';
import type { PauseReply, RequestId, ResetCountsReply, SnapshotReply } from './common/types/commands.js';
import type { CountsBody, TrackedBody } from './common/types/detections.js';
import type { EventBody } from './common/types/events.js';
import type { Health } from './common/types/health.js';

export type { Envelope } from './common/envelope.js';
export type { CameraState } from './common/types/cameras.js';
export type { Detection, TrackedDetection } from './common/types/detections.js';
export type { EventType } from './common/types/events.js';
export type { Cause, Finding } from './common/types/findings.js';
export type { CameraHealth, HealthState } from './common/types/health.js';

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
