import type { LineTotal, TrackedBody } from './detections.js';
import type { Snapshot, SnapshotOptions } from './snapshots.js';

export interface ResetCountsReply {
  /** Each line that was reset, with the total that it had. */
  reset: ({ camera: string; line: string } & LineTotal)[];
  /** False while the disk fails: a restart would then bring the totals back. */
  stored: boolean;
}

export interface SnapshotReply {
  camera: string;
  annotated: boolean;
  /** Of the JPEG. */
  width: number;
  height: number;
  bytes: number;
  /** The detections of that very frame. Null if it was not inferred. */
  result: TrackedBody | null;
}

export interface PauseReply {
  /** The cameras that the command paused or resumed, and all that are paused now. */
  changed: string[];
  paused: string[];
  /** False while the disk fails: a restart would then undo the command. */
  stored: boolean;
}

export type RequestId = string | number | null;

/** What a command needs of the transport that it came by. */
export interface CommandTransport {
  /** Takes a snapshot within the transport's limits, and delivers it beside the reply. */
  sendSnapshot(camera: string, options: SnapshotOptions): Promise<Snapshot>;
}

export interface CommandHandler {
  /** The fields that it takes beside `request_id`. A request with any other is refused. */
  fields: string[];
  /** Gives the reply's fields, or throws a UserError. It must settle: until then it counts as in progress. */
  run(request: Record<string, unknown>, transport: CommandTransport): Promise<object>;
}
