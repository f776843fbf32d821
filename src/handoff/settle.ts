// The pipeline's one moving part. `settle` takes a piece of mail as far as it can go and brings every copy of its
// state up to date. It is idempotent, so recovery from a crash is only a matter of running it again.

import { printable } from '../shared/text.ts';
import { objectionTo, pidExists } from './consent.ts';
import type { HandoffContext, MailIntent } from './context.ts';
import type { Reason } from './format/mailbox.ts';
import { MAX_HOP } from './format/names.ts';
import { Indexes } from './indexes.ts';
import type { LedgerEvent } from './ledger/events.ts';
import { dueInMs, isExpired, isSpooled, isWaiting, readAllMail, readMail } from './mail.ts';
import { Mailbox } from './mailbox.ts';
import { isUnpaired } from './pairs.ts';
import { DETAILS, viewOf } from './view.ts';

/** Picks the next event from the state so far. It may be asked again when another process got there first. */
export type Decision = (intent: MailIntent) => LedgerEvent | undefined;

export interface Settled {
  intent: MailIntent;
  /** Whether this call recorded the decision's event. */
  recorded: boolean;
}

/** A mark this old is taken as abandoned, whoever has its pid by now. */
const ABANDONED_MS = 30_000;

/** Revocations and expiry come before `decide`, so no decision is made on mail that is already void. */
export function settle(office: HandoffContext, id: string, decide: Decision = () => undefined): Settled {
  return whileUnsettled(office, id, () => advance(office, id, decide));
}

/** Runs a change under a mark that outlives a crash, for `recover` to find. */
export function whileUnsettled<T>(office: HandoffContext, id: string, change: () => T): T {
  const indexes = new Indexes(office);
  const mark = indexes.markUnsettled(id);
  const result = change();
  indexes.clearUnsettled(mark);
  return result;
}

/** Finishes what dead processes left half done. */
export function recover(office: HandoffContext): void {
  const indexes = new Indexes(office);
  for (const { name, id, pid, utcMs } of indexes.unsettled()) {
    if (pid !== process.pid && pidExists(pid) && Math.abs(Date.now() - utcMs) < ABANDONED_MS) continue;
    reporting(office, () => {
      if (office.ledger.has(id)) advance(office, id, () => undefined);
      indexes.clearUnsettled(name);
    });
  }
}

/** Stores what is due and cancels what is void. Returns the mail as it then stands. */
export function settleDue(office: HandoffContext, mail: readonly MailIntent[]): MailIntent[] {
  return mail.map((intent) => {
    const due = isSpooled(intent) && dueInMs(intent, office.clock()) <= 0;
    if (!due && voidReason(office, intent) === undefined) return intent;
    return reporting(office, () => settle(office, intent.id).intent) ?? intent;
  });
}

/** What an operator command does first, since no supervisor may be running. */
export function settleAll(office: HandoffContext): void {
  recover(office);
  const indexes = new Indexes(office);
  settleDue(office, readAllMail(office, [...indexes.deferred(), ...indexes.waiting()]));
}

/** `settle` for a caller that holds the mark. */
export function advance(office: HandoffContext, id: string, decide: Decision): Settled {
  let recorded = false;
  let published: number | undefined;
  for (;;) {
    const intent = readMail(office, id);
    if (intent === undefined) throw new Error(`the ledger has no mail with the id ${id}`);
    // Reading again after publishing shows whether a slower writer may have replaced newer copies with ours.
    if (intent.length === published) return { intent, recorded };
    const step = nextStep(office, intent);
    const event = step ?? (recorded ? undefined : decide(intent));
    if (event === undefined) {
      publish(office, intent);
      published = intent.length;
    } else if (office.ledger.append(intent, event) && step === undefined) {
      recorded = true;
    }
  }
}

function nextStep(office: HandoffContext, intent: MailIntent): LedgerEvent | undefined {
  const receiver = new Mailbox(office.sandyHome, intent.mail.to.sandbox);
  if (intent.claimed && !intent.stored && receiver.holds(intent.id)) return { type: 'stored' };
  const reason = voidReason(office, intent);
  if (reason) return { type: 'refused', reason };
  if (!isSpooled(intent)) return undefined;
  if (!intent.claimed) return dueInMs(intent, office.clock()) > 0 ? undefined : { type: 'claimed', by: office.actor };
  receiver.store(intent, intent.claimed, office.ledger.body(intent));
  return { type: 'stored' };
}

function voidReason(office: HandoffContext, intent: MailIntent): Reason | undefined {
  const { from, to, expiresAt } = intent.mail;
  if (!isSpooled(intent) && !isWaiting(intent)) return undefined;
  if (isUnpaired(office.sandyHome, from.workspace, to.workspace)) return 'unpaired';
  if (isExpired(expiresAt, office.clock())) return 'expired';
  // Stored mail outlasts one launch without its sender: it only gets no notice until the consent is back.
  return isSpooled(intent) && objectionTo(office.sandyHome, from.workspace, to) ? 'consent_withdrawn' : undefined;
}

function publish(office: HandoffContext, intent: MailIntent): void {
  const { id, mail } = intent;
  const handoff = viewOf(intent);
  const about = `The ${mail.kind} ${id} from ${printable(handoff.from)} to ${printable(handoff.to)}`;
  const overHop = intent.stored !== undefined && mail.hop > MAX_HOP;
  const hopWarning = `${about} is hop ${mail.hop}. ${DETAILS.hop_limit} End the exchange, or ask the operator.`;
  new Indexes(office).file(intent);

  const receiver = new Mailbox(office.sandyHome, mail.to.sandbox);
  if (intent.stored && intent.claimed && receiver.exists()) {
    if (handoff.reason === 'rejected') receiver.remove(id);
    // A reset empties the inbox, but mail that still waits comes back from the spool.
    else if (isWaiting(intent) && !receiver.holds(id))
      receiver.store(intent, intent.claimed, office.ledger.body(intent));
    if (overHop) receiver.leaveNote(`${id}_hop_limit`, hopWarning);
    receiver.writeView({ version: 1, direction: 'received', handoff });
  }

  const sender = new Mailbox(office.sandyHome, mail.from.sandbox);
  if (sender.exists()) {
    if (overHop) sender.leaveNote(`${id}_hop_limit`, hopWarning);
    if (intent.refused) sender.leaveNote(`${id}_${handoff.reason}`, `${about} started no turn. ${handoff.detail}`);
    sender.writeView({ version: 1, direction: 'sent', handoff });
  }

  if (intent.stored && mail.kind === 'handback' && mail.inReplyTo !== null) markAnswered(office, mail.inReplyTo, id);
}

function markAnswered(office: HandoffContext, id: string, by: string): void {
  const question = readMail(office, id);
  if (question === undefined || question.answered) return;
  settle(office, id, (intent) => (intent.answered ? undefined : { type: 'answered', by }));
}

/** A failure with one piece of mail must not stop the others. */
export function reporting<T>(office: HandoffContext, action: () => T): T | undefined {
  try {
    return action();
  } catch (error) {
    office.report(error);
    return undefined;
  }
}
