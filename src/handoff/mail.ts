import { publishedIn } from '../store/durable.ts';
import { waitingFolder } from '../store/handoff-layout.ts';
import type { Stamp } from '../store/schemas/ledger.ts';
import type { HandoffContext, MailIntent } from './context.ts';
import { DEFAULT_MAX_HOPS, OPERATOR } from './format/names.ts';
import { elapsedMs } from './ledger/clock.ts';
import { isOpen } from './ledger/intent.ts';

export function readMail(handoffs: HandoffContext, id: string): MailIntent | undefined {
  const intent = handoffs.ledger.read(id);
  const isUnsent = intent?.mail?.from.sandbox === OPERATOR && !intent.released;
  return intent?.mail === undefined || isUnsent ? undefined : (intent as MailIntent);
}

/** Oldest first. A damaged intent is reported, and hides no other. */
export function readAllMail(handoffs: HandoffContext, ids: readonly string[]): MailIntent[] {
  const all = ids.flatMap((id) => {
    try {
      return readMail(handoffs, id) ?? [];
    } catch (error) {
      handoffs.report(error);
      return [];
    }
  });
  return all.sort((a, b) => a.preparedAt.utcMs - b.preparedAt.utcMs);
}

/** Still held in this ledger, and not yet in the receiver's inbox or on its machine. */
export function isSpooled({ stored, transferred, refused, quarantined }: MailIntent): boolean {
  return !(stored || transferred || refused || quarantined);
}

/** Its receiver is on another machine, which stores it and has it approved. */
export function isOutbound({ mail }: MailIntent): boolean {
  return mail.to.host !== undefined;
}

/** Kept out of the inbox until it is approved. */
export function isWithheld(intent: MailIntent): boolean {
  return intent.withheld !== undefined && !intent.approved && !intent.stored && isOpen(intent);
}

/** It goes into the inbox by itself, once it is due. */
export function isDeferred(intent: MailIntent): boolean {
  return isSpooled(intent) && !isOutbound(intent) && !isWithheld(intent);
}

/** In need of an approval or a notice on this machine. Mail that the receiver found by itself needs neither. */
export function isWaiting(intent: MailIntent): boolean {
  if (isOutbound(intent) || intent.mail.to.sandbox === OPERATOR) return false;
  const unseen = intent.acknowledged === undefined && intent.answered === undefined;
  const mayStartTurn = intent.stored !== undefined && isOpen(intent) && !isOverHops(intent);
  return isWithheld(intent) || (mayStartTurn && (unseen || intent.approved !== undefined));
}

export function maxHopsOf({ mail, transferred }: MailIntent): number {
  return Math.min(mail.maxHops ?? DEFAULT_MAX_HOPS, transferred?.maxHops ?? Number.POSITIVE_INFINITY);
}

export function isOverHops(intent: MailIntent): boolean {
  return intent.mail.hop > maxHopsOf(intent) && intent.mail.to.sandbox !== OPERATOR;
}

/** Zero or less once the mail may be stored. */
export function dueInMs(intent: MailIntent, now: Stamp): number {
  return intent.mail.delayMs - elapsedMs(intent.preparedAt, now);
}

/** A deadline that the sender wrote as a date, so the wall clock judges it. */
export function isExpired(expiresAt: string | null, now: Stamp): boolean {
  return expiresAt !== null && Date.parse(expiresAt) <= now.utcMs;
}

/** How many handoffs wait for an approval or a notice. One folder listing; it writes nothing. */
export function pendingHandoffs(sandyHome: string, sandbox: string): number {
  return publishedIn(waitingFolder(sandyHome, sandbox)).length;
}
