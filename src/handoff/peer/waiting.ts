import type { Deadline } from '../../agents/delivery/deadline.ts';
import type { Intent, Wait } from '../ledger/intent.ts';
import {
  acknowledgedAt,
  mayStillBeAcknowledged,
  phaseOf,
  submissionOf,
  takesReceipts,
  type WaitResult,
} from './history.ts';
import type { Machine } from './machine.ts';
import type { Operation, OperationResult } from './operation.ts';
import type { IntentReport } from './public-view.ts';
import { report } from './public-view.ts';
import { SenderLedger } from './sender-ledger.ts';
import type { Remote } from './ssh.ts';
import { remoteMachine } from './ssh.ts';
import { beginWait, endWait } from './steps.ts';

const POLL_MS = 50;
const RETRY_MS = 1000;

export async function waitFor(
  operation: Operation,
  id: string,
  wanted: Wait['for'],
): Promise<OperationResult<IntentReport['data']>> {
  const { context, deadline } = operation;
  const ledger = new SenderLedger(context.home, id);
  const intent = ledger.read(id);
  const { host } = intent.binding;
  const fetchReceipt =
    host === undefined ? undefined : remoteReceiptFetcher(ledger, intent, remoteMachine(operation, host), deadline);
  // The operator's confirmation satisfies a wait also on a route with no receipts of its own.
  const isSatisfied = wanted === 'acknowledged' && acknowledgedAt(intent, ledger.clock());
  const obstacle = isSatisfied ? undefined : whyNoWait(intent, wanted, deadline);
  const operationId = beginWait(ledger, id, wanted, deadline.leftMs);
  const result = obstacle
    ? endWait(ledger, id, operationId, obstacle)
    : await awaitReceipt(ledger, id, operationId, deadline, fetchReceipt);
  const history = report(ledger.read(id), ledger.clock());
  return { outcome: outcomeOfWait(result), data: history.data, history };
}

export function outcomeOfWait({ status }: WaitResult): OperationResult['outcome'] {
  return status === 'satisfied' ? 'done' : status === 'stopped' ? 'stopped' : 'failed';
}

/** The result of a wait that cannot succeed, or `undefined` if it can. */
export function whyNoWait(intent: Intent, wanted: Wait['for'], deadline: Deadline): WaitResult | undefined {
  if (wanted === 'delivered' || !takesReceipts(intent))
    return { status: 'unsupported', reason: 'evidence_unsupported' };
  return deadline.isInsufficient ? { status: 'failed', reason: 'insufficient_budget' } : undefined;
}

/** Waits for a receipt, and closes the wait. `fetchReceipt` asks another machine for it. Never sends. */
export async function awaitReceipt(
  ledger: SenderLedger,
  id: string,
  operationId: string,
  deadline: Deadline,
  fetchReceipt?: () => Promise<void>,
): Promise<WaitResult> {
  for (; ; await deadline.pause(POLL_MS)) {
    const [intent, now] = [ledger.read(id), ledger.clock()];
    const end = (otherwise: WaitResult): WaitResult => endWait(ledger, id, operationId, otherwise);
    if (acknowledgedAt(intent, now)) return end({ status: 'satisfied' });
    if (deadline.signal.aborted) return end({ status: 'stopped', reason: 'stopped_by_operator' });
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
    if (deadline.isOver) return end({ status: 'timed_out_unknown' });
    await fetchReceipt?.();
  }
}

/** For a sandbox on another machine: fetches the receipt that its own ledger has. */
export function remoteReceiptFetcher(
  ledger: SenderLedger,
  { id, binding }: Intent,
  machine: Machine | Remote,
  deadline: Deadline,
): (() => Promise<void>) | undefined {
  if (binding.route !== 'sandbox' || !('awaitReceipt' in machine)) return undefined;
  return async () => {
    const receiptId = await machine.awaitReceipt(id).catch(() => deadline.pause(RETRY_MS));
    if (receiptId)
      ledger.change(id, (intent) =>
        intent.acknowledged ? undefined : { type: 'acknowledged', assurance: 'sandbox_receipt', receiptId },
      );
  };
}
