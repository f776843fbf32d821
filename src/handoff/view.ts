import type { Party, Stamp } from '../store/schemas/ledger.ts';
import type { MailIntent } from './context.ts';
import { addressOf } from './format/address.ts';
import type { HandoffView, Reason } from './format/mailbox.ts';
import { DEFAULT_MAX_HOPS } from './format/names.ts';
import { isOpen } from './ledger/intent.ts';
import { isOutbound, isOverHops, isSpooled, isWaiting, isWithheld, maxHopsOf } from './mail.ts';
import { consentOf, objectionTo } from './peers.ts';
import { readPresence } from './presence.ts';
import { lastProblem } from './remote/contact.ts';

const DETAILS: Record<Exclude<Reason, 'hop_limit'>, string> = {
  deferred: 'Deferred: it came too soon after the last one to this peer, and is stored when the interval is over.',
  in_transit: 'It waits for the other machine, and goes when the two next meet.',
  withheld: "It stays out of the receiver's inbox until the operator approves it.",
  awaiting_approval: "It waits for the operator's approval.",
  turn_quota_spent: "The receiver has had its automatic turns for 24 hours, so it waits for the operator's approval.",
  receiver_stopped: "Approved. The turn starts at the receiver's next launch.",
  notice_pending: 'Approved. The turn starts when the receiver can take it.',
  notice_blocked: 'The notice waits',
  notice_unknown: 'The notice may or may not have reached the agent. It is not sent again.',
  notice_abandoned: 'The receiver turned the notice away too many times. The file stays in its inbox.',
  quarantined: 'The ledger was restored from a backup, so its record may be incomplete. It starts no turn.',
  rejected: 'The operator rejected it.',
  expired: 'It expired before a turn was started.',
  unpaired: 'Cancelled: the operator unpaired the two workspaces.',
  consent_withdrawn:
    "The receiver's sandbox was removed or reset, or its last launch no longer listed the sender as a peer.",
  refused_remotely: 'The other machine refused it.',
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
    from: shown(mail.from),
    to: shown(mail.to),
    hop: mail.hop,
    max_hops: maxHopsOf(intent),
    in_reply_to: mail.inReplyTo,
    requested_action: mail.action,
    reason,
    detail: reason && detailOf(reason, intent),
    created_at: isoTime(preparedAt.utcMs),
    expires_at: mail.expiresAt,
    deferred_until: reason === 'deferred' ? isoTime(preparedAt.utcMs + mail.delayMs) : null,
    approved_at: timeOf(intent.approved),
    stored_at: timeOf(intent.stored),
    notified_at: intent.attempted?.outcome === 'submitted' ? timeOf(intent.attempted) : null,
    acknowledged_at: timeOf(intent.acknowledged),
    answered_at: timeOf(intent.answered),
    answered_by: intent.answered?.by ?? null,
    attachments: mail.attachments ?? [],
    applied_to: intent.applied ?? [],
  };
}

/** `viewOf`, with what the receiver's state right now adds to the reason. */
export function operatorView(sandyHome: string, intent: MailIntent): HandoffView {
  const view = viewOf(intent);
  const { from, to, hop } = intent.mail;
  const because = (reason: Reason, detail = detailOf(reason, intent)): HandoffView => ({ ...view, reason, detail });
  const problem = view.reason === 'in_transit' && lastProblem(sandyHome, to);
  if (problem) return because('in_transit', `${view.detail} ${problem}`);
  if (!isWaiting(intent)) return view;
  if (objectionTo(sandyHome, from, to)) return because('consent_withdrawn');
  if (isWithheld(intent)) return view;
  const maxHops = consentOf(sandyHome, to)?.maxHops ?? DEFAULT_MAX_HOPS;
  if (hop > maxHops) return because('hop_limit', beyondHop(maxHops));
  const presence = readPresence(sandyHome, to.sandbox);
  if (presence === undefined) return intent.approved ? because('receiver_stopped') : view;
  const due = intent.approved !== undefined || (presence.autoTurn && intent.held === undefined);
  if (due && presence.blocked) return because('notice_blocked', `${DETAILS.notice_blocked}: ${presence.blocked}`);
  return view;
}

export function isoTime(utcMs: number): string {
  return new Date(utcMs).toISOString();
}

function shown(party: Party): string {
  return addressOf({ ...party, task: party.via ?? party.task });
}

function beyondHop(maxHops: number): string {
  return `It is beyond hop ${maxHops}, so it is stored but starts no turn.`;
}

function detailOf(reason: Reason, intent: MailIntent): string {
  if (reason === 'hop_limit') return beyondHop(maxHopsOf(intent));
  const where = intent.transferred && `On ${intent.mail.to.host}:`;
  return [where, DETAILS[reason], besideRefusal(intent)].filter(Boolean).join(' ');
}

/** A refusal stops the turn. It must not read as if the mail had never been seen. */
function besideRefusal({ refused, answered, acknowledged, dispatched, transferred }: MailIntent): string | undefined {
  if (!refused || refused.cause) return refused?.cause;
  if (answered || acknowledged) return `The receiver has ${answered ? 'answered' : 'acknowledged'} it all the same.`;
  return dispatched && !transferred ? 'The other machine may have got it before that.' : undefined;
}

function reasonOf(intent: MailIntent): Reason | null {
  if (intent.quarantined) return 'quarantined';
  if (intent.refused) return intent.refused.reason as Reason;
  if (isWithheld(intent)) return 'withheld';
  if (isSpooled(intent)) return isOutbound(intent) ? 'in_transit' : 'deferred';
  if (isOverHops(intent)) return 'hop_limit';
  if (intent.fenced) return intent.attempted?.outcome === 'submitted' ? null : 'notice_unknown';
  const waitsThere = isOutbound(intent) && isOpen(intent) && !intent.acknowledged && !intent.answered;
  if (!isWaiting(intent) && !waitsThere) return null;
  if (intent.approved) return 'notice_pending';
  return intent.held ? 'turn_quota_spent' : 'awaiting_approval';
}
