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
}

/** What holds a handoff back, or ended it. */
export type Reason =
  | 'deferred'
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
  | 'consent_withdrawn';

/** One handoff as both ends and the operator see it. Each of the four times is null until that fact is true. */
export interface HandoffView {
  id: string;
  kind: Kind;
  topic: string;
  from: string;
  to: string;
  hop: number;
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
}

export interface ViewFile {
  version: 1;
  direction: 'sent' | 'received';
  handoff: HandoffView;
}

export type TicketResult =
  { version: 1; ok: true; handoff: HandoffView } | { version: 1; ok: false; reason: RefusalReason; message: string };

export interface PeerStatus {
  workspace: string;
  /** The folder's name, which `--to` takes when no other peer shares it. */
  name: string;
  state: 'running' | 'stopped' | 'target_not_launched' | 'not_in_target_peers' | 'unpaired';
}

export interface TargetsFile {
  version: 1;
  workspace: string;
  sends_left: number;
  targets: PeerStatus[];
}
