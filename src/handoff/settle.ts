// Every change to mail goes through `settle`. It takes each step that is due, and brings every copy of the mail's
// state up to date. It is idempotent, so recovery from a crash is to run it again.

import { seemsAlive } from '../host/process-identity.ts';
import { printable } from '../shared/text.ts';
import { identifySandbox } from '../store/identity.ts';
import type { LedgerEvent } from '../store/schemas/ledger.ts';
import type { HandoffContext, MailIntent } from './context.ts';
import type { Reason } from './format/mailbox.ts';
import { OPERATOR } from './format/names.ts';
import { Indexes } from './indexes.ts';
import { dueInMs, isDeferred, isExpired, isSpooled, isWaiting, readAllMail, readMail } from './mail.ts';
import { Mailbox } from './mailbox.ts';
import { isUnpaired } from './pairs.ts';
import { consentOf, objectionTo } from './peers.ts';
import { viewOf } from './view.ts';

/** Picks the next event from the state so far. It may be asked again when another process got there first. */
export type Decision = (intent: MailIntent) => LedgerEvent | undefined;

export interface Settled {
  intent: MailIntent;
  /** Whether this call recorded the decision's event. */
  recorded: boolean;
}

/** An unsettled mark this old counts as abandoned, even if some process has its pid. */
const ABANDONED_MS = 30_000;

/** Revocations and expiry come before `decide`, so no decision is made on mail that is already void. */
export function settle(handoffs: HandoffContext, id: string, decide: Decision = () => undefined): Settled {
  return whileUnsettled(handoffs, id, () => advance(handoffs, id, decide));
}

/** Keeps a marker file on disk during a change, so that `recover` finds the change after a crash. */
export function whileUnsettled<T>(handoffs: HandoffContext, id: string, change: () => T): T {
  const indexes = new Indexes(handoffs);
  const mark = indexes.markUnsettled(id);
  const result = change();
  indexes.clearUnsettled(mark);
  return result;
}

/** Finishes what dead processes left half done. */
export function recover(handoffs: HandoffContext): void {
  const indexes = new Indexes(handoffs);
  for (const { name, id, pid, utcMs } of indexes.unsettled()) {
    if (pid !== process.pid && seemsAlive(pid) && Math.abs(Date.now() - utcMs) < ABANDONED_MS) continue;
    reporting(handoffs, () => {
      if (handoffs.ledger.has(id)) advance(handoffs, id, () => undefined);
      indexes.clearUnsettled(name);
    });
  }
}

/** Stores what is due and cancels what is void. Returns the mail as it then stands. */
export function settleDue(handoffs: HandoffContext, mail: readonly MailIntent[]): MailIntent[] {
  return mail.map((intent) => {
    const due = isDeferred(intent) && dueInMs(intent, handoffs.clock()) <= 0;
    if (!due && voidReason(handoffs, intent) === undefined) return intent;
    return reporting(handoffs, () => settle(handoffs, intent.id).intent) ?? intent;
  });
}

/** What an operator command does first, since no supervisor may be running. */
export function settleAll(handoffs: HandoffContext): void {
  recover(handoffs);
  const indexes = new Indexes(handoffs);
  settleDue(handoffs, readAllMail(handoffs, [...indexes.deferred(), ...indexes.waiting(), ...indexes.owed()]));
}

/** `settle` for a caller that is already inside `whileUnsettled`. */
export function advance(handoffs: HandoffContext, id: string, decide: Decision): Settled {
  let recorded = false;
  let published: number | undefined;
  for (;;) {
    const intent = readMail(handoffs, id);
    if (intent === undefined) throw new Error(`the ledger has no mail with the id ${id}`);
    // Reading again after publishing shows whether a slower writer may have replaced newer copies with ours.
    if (intent.length === published) return { intent, recorded };
    const step = nextStep(handoffs, intent);
    const event = step ?? (recorded ? undefined : decide(intent));
    if (event === undefined) {
      publish(handoffs, intent);
      published = intent.length;
    } else if (handoffs.ledger.append(intent, event) && step === undefined) {
      recorded = true;
    }
  }
}

function nextStep(handoffs: HandoffContext, intent: MailIntent): LedgerEvent | undefined {
  const receiver = new Mailbox(handoffs.sandyHome, intent.mail.to.sandbox);
  if (intent.claimed && !intent.stored && receiver.holds(intent.id)) return { type: 'stored' };
  const reason = voidReason(handoffs, intent);
  if (reason) return { type: 'refused', reason };
  if (!isDeferred(intent)) return undefined;
  // The operator has no inbox, and reads from the ledger.
  if (intent.mail.to.sandbox === OPERATOR) return { type: 'stored' };
  if (intent.claimed) {
    receiver.store(intent, intent.claimed, handoffs.ledger);
    return { type: 'stored' };
  }
  if (dueInMs(intent, handoffs.clock()) > 0) return undefined;
  const isBarred = !intent.approved && consentOf(handoffs.sandyHome, intent.mail.to)?.holds;
  return isBarred ? { type: 'withheld' } : { type: 'claimed', by: handoffs.actor };
}

function voidReason(handoffs: HandoffContext, intent: MailIntent): Reason | undefined {
  const { from, to, expiresAt } = intent.mail;
  if (!isSpooled(intent) && !isWaiting(intent)) return undefined;
  if (isUnpaired(handoffs.sandyHome, from, to)) return 'unpaired';
  // Once the other machine may have it, only that machine knows whether it came in time.
  if (!intent.dispatched && isExpired(expiresAt, handoffs.clock())) return 'expired';
  // Mail that waits survives a launch that does not list its sender as a peer. It just gets no notice meanwhile.
  return isDeferred(intent) && objectionTo(handoffs.sandyHome, from, to) ? 'consent_withdrawn' : undefined;
}

function publish(handoffs: HandoffContext, intent: MailIntent): void {
  const { id, mail } = intent;
  const handoff = viewOf(intent);
  const about = `The ${mail.kind} ${id} from ${printable(handoff.from)} to ${printable(handoff.to)}`;
  const overHop = handoff.reason === 'hop_limit';
  const hopWarning = `${about} is hop ${mail.hop}. ${handoff.detail} End the exchange, or ask the operator.`;
  new Indexes(handoffs).file(intent);

  const receiver = new Mailbox(handoffs.sandyHome, mail.to.sandbox);
  if (intent.stored && intent.claimed && receiver.exists()) {
    if (handoff.reason === 'rejected') receiver.remove(id);
    // A reset empties the inbox, but mail that still waits comes back from the spool.
    else if (isWaiting(intent) && !receiver.holds(id)) receiver.store(intent, intent.claimed, handoffs.ledger);
    if (overHop) receiver.leaveNote(`${id}_hop_limit`, hopWarning);
    receiver.writeView({ version: 1, direction: 'received', handoff });
  }

  for (const task of intent.applied ?? []) {
    const copy = new Mailbox(handoffs.sandyHome, identifySandbox(mail.to.workspace, task).id);
    if (copy.holds(id)) copy.writeView({ version: 1, direction: 'received', handoff });
    if (handoff.reason === 'rejected') copy.remove(id);
  }

  const sender = new Mailbox(handoffs.sandyHome, mail.from.sandbox);
  if (sender.exists()) {
    if (overHop) sender.leaveNote(`${id}_hop_limit`, hopWarning);
    if (intent.refused) sender.leaveNote(`${id}_${handoff.reason}`, `${about} started no turn. ${handoff.detail}`);
    sender.writeView({ version: 1, direction: 'sent', handoff });
  }

  if (intent.stored && mail.kind === 'handback' && mail.inReplyTo !== null) markAnswered(handoffs, mail.inReplyTo, id);
}

function markAnswered(handoffs: HandoffContext, id: string, by: string): void {
  const question = readMail(handoffs, id);
  if (question === undefined || question.answered) return;
  settle(handoffs, id, (intent) => (intent.answered ? undefined : { type: 'answered', by }));
}

/** A failure with one piece of mail must not stop the others. */
export function reporting<T>(handoffs: HandoffContext, action: () => T): T | undefined {
  try {
    return action();
  } catch (error) {
    handoffs.report(error);
    return undefined;
  }
}
