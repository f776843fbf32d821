import type { Budget } from '../../agents/delivery/budget.ts';
import type { Intent, Wait } from '../ledger/intent.ts';
import {
  acknowledgedAt,
  mayStillBeAcknowledged,
  phaseOf,
  submissionOf,
  takesReceipts,
  type WaitResult,
} from './history.ts';
import type { Journal } from './journal.ts';
import type { Machine } from './machine.ts';
import type { Remote } from './ssh.ts';
import { endWait } from './steps.ts';

const POLL_MS = 50;
const RETRY_MS = 1000;

/** Why a wait cannot even begin. */
export function hopeless(intent: Intent, wanted: Wait['for'], budget: Budget): WaitResult | undefined {
  if (wanted === 'delivered' || !takesReceipts(intent))
    return { status: 'unsupported', reason: 'evidence_unsupported' };
  return budget.isInsufficient ? { status: 'failed', reason: 'insufficient_budget' } : undefined;
}

/** Waits for a receipt, and closes the wait. `look` fetches one that lies elsewhere. Never sends. */
export async function awaitReceipt(
  journal: Journal,
  id: string,
  operationId: string,
  budget: Budget,
  look?: () => Promise<void>,
): Promise<WaitResult> {
  for (; ; await budget.pause(POLL_MS)) {
    const [intent, now] = [journal.read(id), journal.clock()];
    const end = (otherwise: WaitResult): WaitResult => endWait(journal, id, operationId, otherwise);
    if (acknowledgedAt(intent, now)) return end({ status: 'satisfied' });
    if (budget.signal.aborted) return end({ status: 'stopped', reason: 'stopped_by_operator' });
    if (['tombstone', 'quarantined'].includes(phaseOf(intent, now)))
      return end({ status: 'failed', reason: 'history_unavailable' });
    if (!mayStillBeAcknowledged(intent, now)) {
      const neverAsked = submissionOf(intent, now) === 'submitted' && !intent.requested?.ack;
      return end(
        neverAsked
          ? { status: 'unsupported', reason: 'evidence_unsupported' }
          : { status: 'failed', reason: 'evidence_failed' },
      );
    }
    if (budget.isOver) return end({ status: 'timed_out_unknown' });
    await look?.();
  }
}

export function exitStatusOf({ status }: WaitResult): number {
  return status === 'satisfied' ? 0 : status === 'stopped' ? 130 : 1;
}

/** For a sandbox on another machine: fetches the receipt that its own ledger has. */
export function remoteLook(
  journal: Journal,
  { id, binding }: Intent,
  machine: Machine | Remote,
  budget: Budget,
): (() => Promise<void>) | undefined {
  if (binding.route !== 'sandbox' || !('awaitReceipt' in machine)) return undefined;
  return async () => {
    const receiptId = await machine.awaitReceipt(id).catch(() => budget.pause(RETRY_MS));
    if (receiptId)
      journal.change(id, (intent) =>
        intent.acknowledged ? undefined : { type: 'acknowledged', assurance: 'sandbox_receipt', receiptId },
      );
  };
}
