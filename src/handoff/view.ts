import type { Stamp } from '../store/schemas/ledger.ts';
import type { MailIntent } from './context.ts';
import type { HandoffView, Reason } from './format/mailbox.ts';
import { MAX_HOP } from './format/names.ts';
import { isSpooled, isWaiting } from './mail.ts';
import { objectionTo } from './peers.ts';
import { readPresence } from './presence.ts';

export const DETAILS: Record<Reason, string> = {
  deferred: 'Deferred: it came too soon after the last one to this peer, and is stored when the interval is over.',
  awaiting_approval: "It waits for the operator's approval.",
  turn_quota_spent: "The receiver has had its automatic turns for 24 hours, so it waits for the operator's approval.",
  hop_limit: `It is beyond hop ${MAX_HOP}, so it is stored but starts no turn.`,
  receiver_stopped: "Approved. The turn starts at the receiver's next launch.",
  notice_pending: 'Approved. The turn starts when the receiver can take it.',
  notice_blocked: 'The notice waits',
  notice_unknown: 'The notice may or may not have reached the agent. It is not sent again.',
  notice_abandoned: 'The receiver turned the notice away too many times. The file stays in its inbox.',
  quarantined: 'The ledger was restored from a backup, so its record may be incomplete. It starts no turn.',
  rejected: 'The operator rejected it.',
  expired: 'It expired before a turn was started.',
  unpaired: 'Cancelled: the operator unpaired the two workspaces.',
  consent_withdrawn: "The receiver's last launch no longer listed the sender as a peer.",
};

/** What the ledger alone says. Both ends get this. */
export function viewOf(intent: MailIntent): HandoffView {
  const { mail, preparedAt } = intent;
  const reason = reasonOf(intent);
  const timeOf = (event?: { at: Stamp }): string | null => (event ? isoTime(event.at.utcMs) : null);
  return {
    id: intent.id,
    kind: mail.kind,
    topic: mail.topic,
    from: mail.from.workspace,
    to: mail.to.workspace,
    hop: mail.hop,
    in_reply_to: mail.inReplyTo,
    requested_action: mail.action,
    reason,
    detail: reason && DETAILS[reason],
    created_at: isoTime(preparedAt.utcMs),
    expires_at: mail.expiresAt,
    deferred_until: reason === 'deferred' ? isoTime(preparedAt.utcMs + mail.delayMs) : null,
    approved_at: timeOf(intent.approved),
    stored_at: timeOf(intent.stored),
    notified_at: intent.attempted?.outcome === 'submitted' ? timeOf(intent.attempted) : null,
    acknowledged_at: timeOf(intent.acknowledged),
    answered_at: timeOf(intent.answered),
    answered_by: intent.answered?.by ?? null,
  };
}

/** `viewOf`, with what the receiver's state right now adds to the reason. */
export function operatorView(sandyHome: string, intent: MailIntent): HandoffView {
  const view = viewOf(intent);
  if (!isWaiting(intent)) return view;
  const because = (reason: Reason, detail = DETAILS[reason]): HandoffView => ({ ...view, reason, detail });
  if (objectionTo(sandyHome, view.from, intent.mail.to)) return because('consent_withdrawn');
  const presence = readPresence(sandyHome, intent.mail.to.sandbox);
  if (presence === undefined) return intent.approved ? because('receiver_stopped') : view;
  const due = intent.approved !== undefined || (presence.autoTurn && intent.held === undefined);
  if (due && presence.blocked) return because('notice_blocked', `${DETAILS.notice_blocked}: ${presence.blocked}`);
  return view;
}

export function isoTime(utcMs: number): string {
  return new Date(utcMs).toISOString();
}

function reasonOf(intent: MailIntent): Reason | null {
  if (intent.quarantined) return 'quarantined';
  if (intent.refused) return intent.refused.reason as Reason;
  if (isSpooled(intent)) return 'deferred';
  if (intent.mail.hop > MAX_HOP) return 'hop_limit';
  if (intent.fenced) return intent.attempted?.outcome === 'submitted' ? null : 'notice_unknown';
  if (!isWaiting(intent)) return null;
  if (intent.approved) return 'notice_pending';
  return intent.held ? 'turn_quota_spent' : 'awaiting_approval';
}
