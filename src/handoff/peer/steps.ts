// Every change that `sandy-peer` makes to an intent. Each is one compare-and-swap, so any two may race or crash.
import { randomBytes, randomUUID, timingSafeEqual } from 'node:crypto';
import { PeerError } from '../../agents/delivery/failure.ts';
import type { Delivery } from '../../agents/delivery/types.ts';
import { identify, isAlive } from '../../host/process-identity.ts';
import { sha256 } from '../../shared/hash.ts';
import type { Intent, Wait } from '../ledger/intent.ts';
import {
  acknowledgedAt,
  generationOf,
  isTokenLive,
  phaseOf,
  resultOf,
  submissionOf,
  type WaitResult,
} from './history.ts';
import { alreadyAttempted, type SenderLedger } from './sender-ledger.ts';

const MAX_WAITS = 64;

export interface Confirmation {
  ledgerEpoch: string;
  correlationId: string;
  targetGeneration: string;
}

export type Receipt = Confirmation & { receiptId: string; capability: string };

export function requireUnspent(ledger: SenderLedger, intent: Intent): void {
  // Mail between sandboxes is its relay's to send.
  if (phaseOf(intent, ledger.clock()) !== 'prepared' || intent.binding.address === undefined)
    throw alreadyAttempted(intent.id);
}

/** Of several processes that send one id, only one gets past this. If it dies before the fence, another may try. */
export function claimSend(ledger: SenderLedger, id: string, wanted: { ack: boolean; observation: boolean }): void {
  ledger.change(id, (intent) => {
    requireUnspent(ledger, intent);
    const [self, holder] = [identify(process.pid), intent.requested?.by];
    // Nothing is awaited between a claim and its fence, so one of this very process is left from a send that threw.
    if (holder && holder !== self && isAlive(holder)) throw alreadyAttempted(id);
    return { type: 'requested', ...wanted, by: self };
  });
}

export function refuse(ledger: SenderLedger, id: string, reason: string): Intent {
  return ledger.change(id, (intent) =>
    phaseOf(intent, ledger.clock()) === 'prepared' ? { type: 'refused', reason } : undefined,
  );
}

/**
 * Records that the one attempt is about to be made. With `withToken`, gives the receipt that the recipient may present.
 */
export function fence(ledger: SenderLedger, id: string, withToken: boolean): Receipt | undefined {
  let receipt: Receipt | undefined;
  ledger.change(id, (intent) => {
    requireUnspent(ledger, intent);
    const { generation } = intent.binding;
    const claim = { ledgerEpoch: intent.epoch, correlationId: id, targetGeneration: generation ?? '' };
    receipt = withToken
      ? { ...claim, receiptId: randomUUID(), capability: randomBytes(32).toString('base64url') }
      : undefined;
    return { type: 'fenced', generation, automatic: false, tokenHash: receipt && tokenHash(receipt) };
  });
  return receipt;
}

export function recordAttempt(ledger: SenderLedger, id: string, { outcome, shown }: Delivery): Intent {
  return ledger.change(id, (intent) =>
    intent.fenced && !intent.attempted ? { type: 'attempted', outcome, shown } : undefined,
  );
}

/** The first receipt wins. One that comes during the write is kept, and counts once the submission is known. */
export function presentReceipt(
  ledger: SenderLedger,
  receipt: Receipt,
): { duplicate: boolean; classification: 'pending' | 'committed' } {
  let duplicate = false;
  const intent = ledger.change(receipt.correlationId, (current) => {
    const now = ledger.clock();
    const [stored, offered] = [current.fenced?.tokenHash ?? '', tokenHash(receipt)].map((hash) =>
      Buffer.from(sha256(hash)),
    ) as [Buffer, Buffer];
    const isVoid =
      ['quarantined', 'tombstone'].includes(phaseOf(current, now)) ||
      (current.attempted && current.attempted.outcome !== 'submitted');
    duplicate = current.acknowledged?.receiptId === receipt.receiptId;
    if (
      !timingSafeEqual(stored, offered) ||
      isVoid ||
      !(duplicate || (!current.acknowledged && isTokenLive(current, now)))
    ) {
      // One answer for all, so that it tells a forger nothing.
      throw new PeerError(
        'receipt_operation_refused',
        'The receipt was refused.',
        'It may be wrong, expired or not the first.',
      );
    }
    return duplicate
      ? undefined
      : { type: 'acknowledged', assurance: 'token_possession', receiptId: receipt.receiptId };
  });
  return { duplicate, classification: acknowledgedAt(intent, ledger.clock()) ? 'committed' : 'pending' };
}

/** The operator vouches for a reply. That is allowed only where it cannot be taken for what a wait was waiting for. */
export function confirm(ledger: SenderLedger, claim: Confirmation): Intent {
  return ledger.change(claim.correlationId, (intent) => {
    const now = ledger.clock();
    const [first] = intent.waits;
    const refusal = (reason: string, cause: string): PeerError =>
      new PeerError(reason, cause, 'See sandy-peer handoff status.');
    if (intent.epoch !== claim.ledgerEpoch || generationOf(intent) !== claim.targetGeneration) {
      throw refusal('invalid_receipt', 'The confirmation names another ledger or another run of the target.');
    }
    if (submissionOf(intent, now) !== 'submitted')
      throw refusal('receipt_submission_unconfirmed', 'It is not known to have been submitted.');
    if (intent.acknowledged) return undefined;
    if (first && resultOf(intent, first, now).status !== 'timed_out_unknown') {
      throw refusal(
        'receipt_order_unprovable',
        'Its first wait has not timed out, so the reply cannot be placed before or after it.',
      );
    }
    return { type: 'acknowledged', assurance: 'operator_confirmed', receiptId: randomUUID() };
  });
}

/** Records a wait, and gives its id. */
export function beginWait(ledger: SenderLedger, id: string, wanted: Wait['for'], forMs: number): string {
  const operationId = randomUUID();
  ledger.change(id, ({ waits }) => {
    if (waits.length < MAX_WAITS) return { type: 'waiting', operationId, for: wanted, forMs };
    throw new PeerError(
      'handoff_wait_capacity',
      `This intent has had ${MAX_WAITS} waits.`,
      'Use sandy-peer handoff status or watch.',
    );
  });
  return operationId;
}

/** Closes a wait with `otherwise`, unless the history has already decided it. */
export function endWait(ledger: SenderLedger, id: string, operationId: string, otherwise: WaitResult): WaitResult {
  let result = otherwise;
  ledger.change(id, (intent) => {
    const wait = intent.waits.find((candidate) => candidate.operationId === operationId) as Wait;
    const decided = resultOf(intent, wait, ledger.clock());
    const isOpen = decided.status === 'pending' || (!wait.end && wait.forMs === 0 && decided.status !== 'satisfied');
    result = isOpen ? otherwise : decided;
    return wait.end || result.status === 'pending'
      ? undefined
      : { type: 'waited', operationId, status: result.status, reason: result.reason };
  });
  return result;
}

function tokenHash({ ledgerEpoch, correlationId, targetGeneration, capability }: Receipt): string {
  return sha256(JSON.stringify([ledgerEpoch, correlationId, targetGeneration, capability]));
}
