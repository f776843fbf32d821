// What tracked and untracked sends share.

import type { Deadline } from '../../../agents/delivery/deadline.ts';
import { PeerError } from '../../../agents/delivery/failure.ts';
import type { Delivery, OutgoingMessage, Recipient } from '../../../agents/delivery/types.ts';
import type { JsonObject } from '../../../shared/json.ts';
import type { Addressed } from '../binding.ts';
import type { WaitResult } from '../history.ts';
import type { MessageRequest, Operation, OperationResult } from '../operation.ts';

export interface SendRequest extends MessageRequest {
  /** From an earlier `prepare`. */
  correlationId?: string;
  requestAck?: boolean;
  observeDelivery?: boolean;
  waitFor?: 'delivered' | 'acknowledged' | 'answered';
  /** Make an intent even where none is needed. */
  isTracked?: boolean;
  dryRun?: boolean;
  /** An address for the `Reply-To` line. */
  replyTo?: string;
  /** Leave out the `From` line. */
  anonymous?: boolean;
}

export interface Send extends Operation, Addressed {
  request: SendRequest;
  message: OutgoingMessage;
}

export function resultOfDelivery({ deadline }: Send, target: Recipient, delivery: Delivery): OperationResult {
  const { outcome, reason, error, shown } = delivery;
  const data: JsonObject = { ...target.shown, ...shown };
  if (outcome === 'submitted') return { outcome: 'done', data };
  const cause =
    outcome === 'unknown' ? 'It may or may not have been submitted. Do not send it again.' : 'It was not submitted.';
  const fallback = outcome === 'unknown' ? 'native_outcome_unknown' : 'native_submission_refused';
  return {
    outcome: deadline.signal.aborted ? 'stopped' : 'failed',
    data: { ...data, reason: reason ?? fallback, error: `${cause} ${error ?? ''}`.trim() },
  };
}

export function deadlineRefusal(deadline: Deadline): PeerError | undefined {
  if (!deadline.isOver) return undefined;
  const { reason = '' } = abandonedWait(deadline);
  const cause = deadline.isInsufficient
    ? 'Five seconds of --wait-timeout are kept for clean-up, so give at least 6.'
    : 'It was stopped, or its time ran out.';
  return new PeerError(reason, `Nothing was sent. ${cause}`, '', { exitCode: deadline.signal.aborted ? 130 : 1 });
}

export function abandonedWait(deadline: Deadline): WaitResult {
  if (deadline.signal.aborted) return { status: 'stopped', reason: 'stopped_by_operator' };
  return {
    status: 'failed',
    reason: deadline.isInsufficient
      ? 'insufficient_budget'
      : deadline.isOver
        ? 'deadline_before_effect'
        : 'evidence_failed',
  };
}
