// What an intent's events mean. Pure: the same events and the same moment always give the same answer.

import type { Stamp } from '../../store/schemas/ledger.ts';
import { elapsedMs } from '../ledger/clock.ts';
import type { Intent, Wait } from '../ledger/intent.ts';

const DAY_MS = 24 * 60 * 60 * 1000;
export const DETAIL_LIFE_MS = 30 * DAY_MS;

export type Phase = 'prepared' | 'attempted' | 'terminal' | 'tombstone' | 'quarantined';
export type Submission = 'not_attempted' | 'submitted' | 'refused' | 'unknown';
export type WaitResult = Pick<NonNullable<Wait['end']>, 'reason'> & {
  status: NonNullable<Wait['end']>['status'] | 'pending';
};

export function phaseOf(intent: Intent, now: Stamp): Phase {
  if (intent.quarantined) return 'quarantined';
  if (intent.compacted || elapsedMs(intent.preparedAt, now) >= DETAIL_LIFE_MS) return 'tombstone';
  if (intent.refused || (intent.mail ? intent.stored : intent.attempted)) return 'terminal';
  return (intent.mail ? (intent.released ?? intent.claimed) : intent.fenced) ? 'attempted' : 'prepared';
}

/** Mail for a sandbox is submitted when it lies in the inbox. Its notice is another fact. */
export function submissionOf(intent: Intent, now: Stamp): Submission {
  const phase = phaseOf(intent, now);
  if (phase !== 'terminal') return phase === 'prepared' ? 'not_attempted' : 'unknown';
  if (intent.mail) return intent.stored ? 'submitted' : 'refused';
  return intent.refused ? 'refused' : (intent.attempted?.outcome as Submission);
}

/** A sandbox that was not running has no generation, and reports `inbox` in its place. */
export function generationOf({ binding }: Intent): string | null {
  return binding.generation ?? (binding.route === 'sandbox' ? 'inbox' : null);
}

/** A receipt counts from the moment that both it and the submission were known. */
export function acknowledgedAt(intent: Intent, now: Stamp): Stamp | undefined {
  const submitted = intent.mail ? intent.stored : intent.attempted;
  if (!intent.acknowledged || !submitted || submissionOf(intent, now) !== 'submitted') return undefined;
  return isBefore(intent.acknowledged.at, submitted.at) ? submitted.at : intent.acknowledged.at;
}

/** Whether its route has receipts at all. */
export function takesReceipts({ binding }: Pick<Intent, 'binding'>): boolean {
  return binding.route === 'sandbox' || (binding.generation !== null && binding.host === undefined);
}

/** A token lasts for a day from the preparation, and not across a reboot, which its holder did not survive. */
export function isTokenLive(intent: Intent, now: Stamp): boolean {
  const { preparedAt, fenced, attempted, quarantined } = intent;
  const isRevoked = quarantined || (attempted && attempted.outcome !== 'submitted');
  return (
    fenced?.tokenHash !== undefined &&
    !isRevoked &&
    preparedAt.bootId === now.bootId &&
    elapsedMs(preparedAt, now) < DAY_MS
  );
}

export function mayStillBeAcknowledged(intent: Intent, now: Stamp): boolean {
  const phase = phaseOf(intent, now);
  if (phase === 'quarantined' || phase === 'tombstone' || acknowledgedAt(intent, now)) return false;
  if (intent.mail) return intent.refused ? intent.stored !== undefined && intent.refused.reason !== 'rejected' : true;
  return intent.binding.route === 'sandbox' ? submissionOf(intent, now) === 'submitted' : isTokenLive(intent, now);
}

/** A wait that was never closed, because its process died, ends as it would have. */
export function resultOf(intent: Intent, wait: Wait, now: Stamp): WaitResult {
  // The ledger was restored from a backup, so the receipt that satisfied this wait can no longer be trusted.
  if (intent.quarantined && (wait.end?.status ?? 'satisfied') === 'satisfied')
    return { status: 'failed', reason: 'history_unavailable' };
  if (wait.end) return { status: wait.end.status, reason: wait.end.reason };
  const at = wait.for === 'acknowledged' ? acknowledgedAt(intent, now) : undefined;
  if (at && isInTime(wait, at)) return { status: 'satisfied' };
  return { status: isInTime(wait, now) ? 'pending' : 'timed_out_unknown' };
}

export function isInTime(wait: Wait, moment: Stamp): boolean {
  return moment.bootId === wait.at.bootId
    ? moment.monotonicMs - wait.at.monotonicMs < wait.forMs
    : moment.utcMs < wait.at.utcMs;
}

function isBefore(one: Stamp, other: Stamp): boolean {
  return one.bootId === other.bootId ? one.monotonicMs < other.monotonicMs : one.utcMs < other.utcMs;
}
