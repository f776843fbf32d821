// What a receiving machine tells the sender's of its mail. Facts are only ever added, so a repeat does no harm.
import type { LedgerEvent } from '../../store/schemas/ledger.ts';
import type { MailIntent } from '../context.ts';
import { isOutbound, isSpooled, maxHopsOf } from '../mail.ts';

const ENDINGS = ['rejected', 'expired', 'unpaired', 'consent_withdrawn', 'notice_abandoned'] as const;
const STEPS = ['withheld', 'stored', 'held', 'approved'] as const;

export interface Receipt {
  id: string;
  maxHops: number;
  /** A reader passes over those that it does not know. */
  facts: string[];
}

export function receiptOf(intent: MailIntent): Receipt {
  const { attempted, acknowledged, refused } = intent;
  const facts = [
    ...STEPS.filter((step) => intent[step]),
    ...(attempted ? [attempted.outcome === 'submitted' ? 'notified' : 'notice_unknown'] : []),
    ...(acknowledged ? ['acknowledged'] : []),
    ...(refused ? [refused.reason] : []),
  ];
  return { id: intent.id, maxHops: maxHopsOf(intent), facts };
}

/** Whether the other machine still lacks the mail, or a fact about its own. */
export function isOwed(intent: MailIntent): boolean {
  if (isOutbound(intent)) return isSpooled(intent);
  if (intent.mail.from.host === undefined || intent.quarantined) return false;
  return receiptOf(intent).facts.length > (intent.reported?.facts ?? 0);
}

/** The next event that the sender's ledger lacks. None of them lets anything happen on this machine. */
export function eventFrom({ id, maxHops, facts }: Receipt, intent: MailIntent): LedgerEvent | undefined {
  if (!intent.transferred) return { type: 'transferred', maxHops };
  const step = STEPS.find((it) => facts.includes(it) && !intent[it]);
  if (step) return { type: step };
  if (!intent.attempted && (facts.includes('notified') || facts.includes('notice_unknown')))
    return intent.fenced
      ? { type: 'attempted', outcome: facts.includes('notified') ? 'submitted' : 'unknown' }
      : { type: 'fenced', generation: null, automatic: false };
  if (facts.includes('acknowledged') && !intent.acknowledged)
    return { type: 'acknowledged', assurance: 'sandbox_receipt', receiptId: id };
  const reason = ENDINGS.find((it) => facts.includes(it));
  return reason && !intent.refused ? { type: 'refused', reason } : undefined;
}
