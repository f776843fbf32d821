// The files through which the host and `sandy-handoff` talk. Paths are relative to the mailbox.

import type { Action } from './letter.ts';
import type { Kind } from './names.ts';
import type { RefusalReason } from './refusal.ts';

/** The only folder that the sandbox can write. */
export const OUTBOX = 'outbox';
/** Holds `ID/` for each piece of mail, and `note_*.md` from the host. */
export const INBOX = 'inbox';
export const STATUS = 'status';
export const TARGETS_FILE = `${STATUS}/targets.json`;
/** Holds `ID.json`, a `HandoffView`, for all that this sandbox sent or received. */
export const VIEWS = `${STATUS}/handoffs`;
/** Holds `TOKEN.json`, the `TicketResult` of a recent ticket. */
export const RESULTS = `${STATUS}/results`;
export const MANIFEST_FILE = 'manifest.json';
/** Beside a letter, if it has any. */
export const ATTACHMENTS = 'attachments';

export interface AttachmentInfo {
  name: string;
  /** A letter has at most one `patch`. It is in the format of `git format-patch`. */
  kind: 'file' | 'patch';
  bytes: number;
  sha256: string;
}

export interface Manifest {
  schema: 1;
  id: string;
  kind: Kind;
  topic: string;
  /** The letter beside this manifest. `sha256` and `bytes` describe that file. */
  file: string;
  hop: number;
  in_reply_to: string | null;
  requested_action: Action | null;
  from_workspace: string;
  from_sandbox: string;
  from_session_nonce: string;
  from_sandy_version: string;
  to_workspace: string;
  sha256: string;
  bytes: number;
  created_at: string;
  expires_at: string | null;
  delivered_at: string;
  delivered_by: string;
  /** Each of these is there only where it applies. An attachment's `file` is relative to the manifest. */
  attachments?: (AttachmentInfo & { file: string })[];
  from_task?: string;
  from_host?: string;
  to_task?: string;
}

/** What holds a handoff back, or ended it. */
export type Reason =
  | 'deferred'
  | 'in_transit'
  | 'withheld'
  | 'awaiting_approval'
  | 'turn_quota_spent'
  | 'hop_limit'
  | 'receiver_stopped'
  | 'notice_pending'
  | 'notice_blocked'
  | 'notice_unknown'
  | 'notice_abandoned'
  | 'quarantined'
  | 'rejected'
  | 'expired'
  | 'unpaired'
  | 'consent_withdrawn'
  | 'refused_remotely';

/** One handoff as both ends and the operator see it. Each of the four times is null until that fact is true. */
export interface HandoffView {
  id: string;
  kind: Kind;
  topic: string;
  /** A workspace's path, or in full `[HOST:][TASK@]PATH`. */
  from: string;
  to: string;
  hop: number;
  /** The last hop that starts a turn. */
  max_hops: number;
  in_reply_to: string | null;
  requested_action: Action | null;
  reason: Reason | null;
  /** `reason` as a sentence. */
  detail: string | null;
  created_at: string;
  expires_at: string | null;
  deferred_until: string | null;
  approved_at: string | null;
  stored_at: string | null;
  notified_at: string | null;
  acknowledged_at: string | null;
  answered_at: string | null;
  /** The id of the first handback. */
  answered_by: string | null;
  attachments: AttachmentInfo[];
  /** The tasks that the operator made from its patch. */
  applied_to: string[];
}

export interface ViewFile {
  version: 1;
  direction: 'sent' | 'received';
  handoff: HandoffView;
}

export type TicketResult =
  { version: 1; ok: true; handoff: HandoffView } | { version: 1; ok: false; reason: RefusalReason; message: string };

export interface PeerStatus {
  /** Its address. */
  workspace: string;
  /** The folder's or the task's name, which `--to` takes when no other peer shares it. */
  name: string;
  state: 'running' | 'stopped' | 'remote' | 'target_not_launched' | 'not_in_target_peers' | 'unpaired';
}

export interface TargetsFile {
  version: 1;
  workspace: string;
  sends_left: number;
  targets: PeerStatus[];
}
