// What tracked and untracked sends share.
import type { Budget } from '../../../agents/delivery/budget.ts';
import { PeerError } from '../../../agents/delivery/failure.ts';
import type { Delivery, Parcel, Target } from '../../../agents/delivery/types.ts';
import type { JsonObject } from '../../../shared/json.ts';
import type { Order } from '../binding.ts';
import type { Call, Outcome } from '../call.ts';
import type { WaitResult } from '../history.ts';

export interface Send extends Call, Order {
  budget: Budget;
  parcel: Parcel;
  waitFor: 'delivered' | 'acknowledged' | undefined;
}

export function outcomeOf({ signal }: Send, target: Target, { outcome, reason, error, shown }: Delivery): Outcome {
  const json: JsonObject = { ...target.shown, ...shown };
  if (outcome === 'submitted') return { json, text: 'Submitted. That does not say that it was read.' };
  const cause =
    outcome === 'unknown' ? 'It may or may not have been submitted. Do not send it again.' : 'It was not submitted.';
  const fallback = outcome === 'unknown' ? 'native_outcome_unknown' : 'native_submission_refused';
  const text = `${cause} ${error ?? ''}`.trim();
  return { status: signal.aborted ? 130 : 1, json: { ...json, reason: reason ?? fallback, error: text }, text };
}

export function tooLate(budget: Budget): PeerError | undefined {
  if (!budget.isOver) return undefined;
  const { reason = '' } = abandoned(budget);
  const cause = budget.isInsufficient
    ? 'Five seconds of --wait-timeout are kept for clean-up, so give at least 6.'
    : 'It was stopped, or its time ran out.';
  return new PeerError(reason, `Nothing was sent. ${cause}`, '', { exitCode: budget.signal.aborted ? 130 : 1 });
}

export function abandoned(budget: Budget): WaitResult {
  if (budget.signal.aborted) return { status: 'stopped', reason: 'stopped_by_operator' };
  return {
    status: 'failed',
    reason: budget.isInsufficient
      ? 'insufficient_budget'
      : budget.isOver
        ? 'deadline_before_effect'
        : 'evidence_failed',
  };
}
