// Takes mail from another machine. Hops, consent and the sender's address all come from this machine's own records.
import type { Party } from '../../store/schemas/ledger.ts';
import type { HandoffContext, MailIntent } from '../context.ts';
import { addressOf } from '../format/address.ts';
import { unpackParcel } from '../format/attachments.ts';
import { DEFAULT_MAX_HOPS } from '../format/names.ts';
import { Refusal } from '../format/refusal.ts';
import { Indexes } from '../indexes.ts';
import { readMail } from '../mail.ts';
import { askerOf, consentOf, objectionTo } from '../peers.ts';
import { checkParcel } from '../scan/check.ts';
import { settle } from '../settle.ts';
import { spool } from '../spool.ts';
import { receiptOf } from './receipt.ts';
import type { Reply, Request } from './wire.ts';

/** The sender's own quota is only its word, and each letter takes room on this disk. */
export const MAX_LETTERS_A_DAY = 200;

/** The two ends of one pair. */
export interface Ends {
  here: Party;
  there: Party;
}

export function isBetween({ mail }: MailIntent, from: Party, to: Party): boolean {
  return addressOf(mail.from) === addressOf(from) && addressOf(mail.to) === addressOf(to);
}

/** The same parcel may come any number of times. It is in the ledger before the reply says so. */
export function take(handoffs: HandoffContext, ends: Ends, request: Request & { do: 'take' }): Reply {
  const { here, there } = ends;
  const { id } = request;
  if (!handoffs.ledger.has(id)) {
    if (objectionTo(handoffs.sandyHome, there, here)) return { is: 'later', reason: 'target_not_launched' };
    if (new Indexes(handoffs).recentTurns(there.sandbox).length >= MAX_LETTERS_A_DAY)
      return { is: 'later', reason: 'quota_spent' };
    try {
      admit(handoffs, ends, request);
    } catch (error) {
      if (error instanceof Refusal) return { is: 'refused', reason: error.reason };
      throw error;
    }
  }
  const known = readMail(handoffs, id);
  // Nothing is told of another's mail. It is no refusal either: the same machine may have sent it under another name.
  if (!known || !isBetween(known, there, here)) return { is: 'later', reason: 'id_taken' };
  return { is: 'taken', receipt: receiptOf(settle(handoffs, id).intent) };
}

function admit(handoffs: HandoffContext, { here, there }: Ends, request: Request & { do: 'take' }): void {
  const letter = checkParcel(request.file, unpackParcel(request.parcel), []);
  const question = letter.inReplyTo === null ? undefined : readMail(handoffs, letter.inReplyTo);
  const wasAsked = question?.dispatched && isBetween(question, here, there);
  if (letter.inReplyTo !== null && !wasAsked) throw new Refusal('not_received', 'It answers nothing that went there.');
  const routing = {
    from: { ...there, launch: '', sessionNonce: '', sandyVersion: '' },
    to: askerOf(handoffs.sandyHome, here, question?.mail),
    hop: (question?.mail.hop ?? 0) + 1,
    // The sender's figure can only lower it.
    maxHops: Math.min(request.maxHops, consentOf(handoffs.sandyHome, here)?.maxHops ?? DEFAULT_MAX_HOPS),
    delayMs: 0,
  };
  spool(handoffs, request.id, letter, routing, () =>
    new Indexes(handoffs).addTurn(there.sandbox, request.id, handoffs.clock()),
  );
}
