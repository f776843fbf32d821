import { publishedIn } from '../store/durable.ts';
import { waitingFolder } from '../store/handoff-layout.ts';
import type { Stamp } from '../store/schemas/ledger.ts';
import type { HandoffContext, MailIntent } from './context.ts';
import { MAX_HOP, OPERATOR } from './format/names.ts';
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

/** Still held in the ledger, and not yet in the receiver's inbox. */
export function isSpooled(intent: MailIntent): boolean {
  return intent.stored === undefined && intent.refused === undefined && intent.quarantined === undefined;
}

/** Stored, and in need of an approval or a notice. Mail that the receiver found by itself needs neither. */
export function isWaiting(intent: MailIntent): boolean {
  const unseen = intent.acknowledged === undefined && intent.answered === undefined;
  const mayStartTurn = intent.stored !== undefined && isOpen(intent) && intent.mail.hop <= MAX_HOP;
  return mayStartTurn && (unseen || intent.approved !== undefined);
}

/** Zero or less once the mail may be stored. */
export function dueInMs(intent: MailIntent, now: Stamp): number {
  return intent.mail.delayMs - elapsedMs(intent.preparedAt, now);
}

/** A deadline that the sender wrote as a date, so the wall clock judges it. */
export function isExpired(expiresAt: string | null, now: Stamp): boolean {
  return expiresAt !== null && Date.parse(expiresAt) <= now.utcMs;
}

/** How many stored handoffs wait for an approval or a notice. One folder listing; it writes nothing. */
export function pendingHandoffs(sandyHome: string, sandbox: string): number {
  return publishedIn(waitingFolder(sandyHome, sandbox)).length;
}
