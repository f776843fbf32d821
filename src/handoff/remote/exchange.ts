// One meeting of two machines. They take turns to send what they owe, so it makes no difference which one dialled.
// Every step is on disk before the line that tells of it, and can be repeated. So a cut loses and doubles nothing.
import type { HandoffContext, MailIntent } from '../context.ts';
import { packParcel } from '../format/attachments.ts';
import { letterName } from '../format/names.ts';
import { Indexes } from '../indexes.ts';
import { dueInMs, isOutbound, isSpooled, maxHopsOf, readAllMail, readMail } from '../mail.ts';
import { recover, reporting, settle } from '../settle.ts';
import { type Ends, isBetween, MAX_LETTERS_A_DAY, take } from './inbound.ts';
import { eventFrom, isOwed, type Receipt, receiptOf } from './receipt.ts';
import { Reply, Request, type Wire, WireError } from './wire.ts';

const MAX_TURNS = 8;
const MAX_REQUESTS_A_TURN = 500;

const WHY_LATER: Record<string, string> = {
  target_not_launched: 'The receiver has not been launched since it was paired.',
  quota_spent: `The other machine has had its ${MAX_LETTERS_A_DAY} letters for the day from this workspace.`,
};
const WHY_REFUSED: Record<string, string> = {
  expired: 'It had expired when it got there.',
  duplicate: 'It has the same text already.',
  not_received: 'It has no record of what this answers.',
  secret_content: 'Its own scan found a secret.',
  not_scannable: 'Its own scan could not read an attachment.',
  too_large: 'It takes nothing so large.',
};

export interface Outcome {
  /** How many letters and receipts crossed, either way. */
  moved: number;
  /** Why some mail is still here. */
  problem?: string;
}

export async function exchange(handoffs: HandoffContext, ends: Ends, wire: Wire, isCaller: boolean): Promise<Outcome> {
  recover(handoffs);
  const outcome: Outcome = { moved: 0 };
  for (let turn = 0; turn < MAX_TURNS; turn++) {
    const isOurs = (turn % 2 === 0) === isCaller;
    const moved = isOurs ? await sendOwed(handoffs, ends, wire, outcome) : await serve(handoffs, ends, wire);
    outcome.moved += moved;
    if (moved === 0 && turn > 0) break;
  }
  return outcome;
}

/** What this pair's other end is owed, oldest first. Not all of it is due. */
export function owedTo(handoffs: HandoffContext, { here, there }: Ends): MailIntent[] {
  return readAllMail(handoffs, new Indexes(handoffs).owed(there.sandbox)).filter(
    (intent) => isOwed(intent) && (isBetween(intent, here, there) || isBetween(intent, there, here)),
  );
}

async function sendOwed(handoffs: HandoffContext, ends: Ends, wire: Wire, outcome: Outcome): Promise<number> {
  const due = owedTo(handoffs, ends).filter((intent) => dueInMs(intent, handoffs.clock()) <= 0);
  let moved = 0;
  for (const intent of due.slice(0, MAX_REQUESTS_A_TURN)) {
    const { id } = intent;
    if (!isOutbound(intent)) {
      const receipt = receiptOf(intent);
      const facts = receipt.facts.length;
      wire.send({ do: 'note', receipt } satisfies Request);
      await wire.receive(Reply);
      settle(handoffs, id, ({ reported }) =>
        facts > (reported?.facts ?? 0) ? { type: 'reported', facts } : undefined,
      );
      moved++;
    } else if (outcome.problem === undefined) {
      // Damaged mail is reported, and holds up no other.
      const request = reporting(handoffs, () => dispatch(handoffs, id));
      if (!request) continue;
      wire.send(request);
      outcome.problem = takeReply(handoffs, ends, id, await wire.receive(Reply));
      moved += Number(outcome.problem === undefined);
    }
  }
  wire.send({ do: 'over', moved } satisfies Request);
  return moved;
}

/** `undefined` when the mail has been cancelled or taken meanwhile. */
function dispatch(handoffs: HandoffContext, id: string): Request | undefined {
  const { intent } = settle(handoffs, id, (it) =>
    isSpooled(it) && !it.dispatched ? { type: 'dispatched' } : undefined,
  );
  if (!isSpooled(intent)) return undefined;
  const { ledger } = handoffs;
  const parcel = packParcel({ letter: ledger.body(intent), attachments: ledger.attachments(intent) });
  return { do: 'take', id, file: letterName(intent.mail.kind, intent.mail.topic), maxHops: maxHopsOf(intent), parcel };
}

/** Gives the reason if the mail has to wait. */
function takeReply(handoffs: HandoffContext, ends: Ends, id: string, reply: Reply): string | undefined {
  const told = (words: Record<string, string>, reason: string): string | undefined =>
    Object.hasOwn(words, reason) ? words[reason] : undefined;
  if (reply.is === 'noted') throw new WireError('a letter got the wrong kind of reply');
  if (reply.is === 'later') return told(WHY_LATER, reply.reason) ?? 'The other machine cannot take it yet.';
  if (reply.is === 'taken') note(handoffs, ends, { ...reply.receipt, id });
  else {
    const cause = told(WHY_REFUSED, reply.reason) ?? 'It takes no letter of this form.';
    settle(handoffs, id, (it) => (isSpooled(it) ? { type: 'refused', reason: 'refused_remotely', cause } : undefined));
  }
  return undefined;
}

async function serve(handoffs: HandoffContext, ends: Ends, wire: Wire): Promise<number> {
  for (let count = 0; count <= MAX_REQUESTS_A_TURN; count++) {
    const request = await wire.receive(Request);
    if (request.do === 'over') return Math.max(0, Math.min(count, request.moved));
    if (request.do === 'note') note(handoffs, ends, request.receipt);
    wire.send(request.do === 'take' ? take(handoffs, ends, request) : ({ is: 'noted' } satisfies Reply));
  }
  throw new WireError('it sent too much in one turn');
}

/** A receipt counts only for mail that went from this end to that one. */
function note(handoffs: HandoffContext, { here, there }: Ends, receipt: Receipt): void {
  const sent = readMail(handoffs, receipt.id);
  if (!sent?.dispatched || !isBetween(sent, here, there)) return;
  while (settle(handoffs, receipt.id, (intent) => eventFrom(receipt, intent)).recorded);
}
