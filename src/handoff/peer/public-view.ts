import type { JsonObject } from '../../shared/json.ts';
import type { Stamp } from '../../store/schemas/ledger.ts';
import type { Intent, Wait } from '../ledger/intent.ts';
import type { Phase, Submission, WaitResult } from './history.ts';
import {
  acknowledgedAt,
  generationOf,
  isInTime,
  mayStillBeAcknowledged,
  phaseOf,
  resultOf,
  submissionOf,
  takesReceipts,
} from './history.ts';

export type PublicHandoff = ReturnType<typeof publicHandoff>;

type State = Exclude<Submission, 'not_attempted'> | 'validated' | 'acknowledged' | 'timed_out_unknown';

export interface IntentReport {
  data: JsonObject & {
    handoff: PublicHandoff;
    /** For mail to a sandbox on this machine. */
    sandbox?: Record<'stored' | 'notified' | 'acknowledged' | 'answered', boolean>;
  };
  phase: Phase;
}

/** The `handoff` object. Programs check it strictly, so it never gains a key. */
export function publicHandoff(intent: Intent, now: Stamp) {
  const submission = submissionOf(intent, now);
  const ack = ackOf(intent, now);
  const wait = waitOf(intent, now);
  const wasAttempted = submission === 'submitted' || submission === 'unknown';
  const timedOut = wasAttempted && wait.status === 'timed_out_unknown';
  const mayWait = wasAttempted && wait.status !== 'failed' && mayStillBeAcknowledged(intent, now);
  return {
    schemaVersion: 1,
    correlationId: intent.id,
    ledgerEpoch: intent.epoch,
    state: stateOf(submission, ack.status === 'acknowledged', timedOut),
    submission: { status: submission },
    // No route shows a body entering a model's input.
    observation: { status: intent.requested?.observation ? 'unsupported' : 'not_requested', injectionObserved: false },
    ack,
    wait,
    targetGeneration: generationOf(intent),
    decisionOwner: 'sender_operator',
    retry: { allowed: false, reason: 'receiver_dedup_unavailable' },
    nextActions: [
      ...(mayWait ? ['keep_waiting'] : []),
      ...(wasAttempted ? ['reconcile'] : []),
      ...(wait.status === 'pending' ? ['stop_waiting'] : []),
    ],
  };
}

export function report(intent: Intent, now: Stamp): IntentReport {
  const sandbox = intent.mail && {
    stored: intent.stored !== undefined,
    notified: intent.attempted?.outcome === 'submitted',
    acknowledged: intent.acknowledged !== undefined,
    answered: intent.answered !== undefined,
  };
  const data = { ...knownFacts(intent, now), handoff: publicHandoff(intent, now), ...(sandbox && { sandbox }) };
  return { data, phase: phaseOf(intent, now) };
}

function stateOf(submission: Submission, isAcknowledged: boolean, timedOut: boolean): State {
  if (isAcknowledged) return 'acknowledged';
  if (timedOut) return 'timed_out_unknown';
  return submission === 'not_attempted' ? 'validated' : submission;
}

/** What the send said of its target and its attempt. An unknown outcome has no `submitted`. */
function knownFacts(intent: Intent, now: Stamp): JsonObject {
  const { shown, route, target } = intent.binding;
  const submission = submissionOf(intent, now);
  return {
    // An intent from the first release has no `shown`.
    target: shown ?? { agent: route === 'sandbox' ? 'sandy' : route, id: target },
    ...(submission !== 'unknown' && { submitted: submission === 'submitted' }),
    ...(submission === 'not_attempted' && { status: 'validated' }),
    ...(submission === 'submitted' && { status: 'posted', ...intent.attempted?.shown }),
  };
}

function ackOf(
  intent: Intent,
  now: Stamp,
):
  | { status: 'not_requested' | 'pending' | 'unsupported' }
  | { status: 'acknowledged'; assurance: string; receivedAtUtcMs: number; late: boolean } {
  const at = acknowledgedAt(intent, now);
  const [first] = intent.waits;
  if (at) {
    const late = first !== undefined && (first.end?.status === 'timed_out_unknown' || !isInTime(first, at));
    return { status: 'acknowledged', assurance: intent.acknowledged?.assurance ?? '', receivedAtUtcMs: at.utcMs, late };
  }
  if (!(intent.requested?.ack ?? (intent.mail && phaseOf(intent, now) !== 'prepared')))
    return { status: 'not_requested' };
  // No receipt can come for what was refused.
  return { status: takesReceipts(intent) && submissionOf(intent, now) !== 'refused' ? 'pending' : 'unsupported' };
}

function waitOf(
  intent: Intent,
  now: Stamp,
):
  | { for: 'none'; status: 'not_requested' }
  | (WaitResult & { for: Wait['for']; operationId: string; deadlineAtUtcMs: number }) {
  const wait = phaseOf(intent, now) === 'tombstone' ? undefined : intent.waits.at(-1);
  if (!wait) return { for: 'none', status: 'not_requested' };
  return {
    for: wait.for,
    ...resultOf(intent, wait, now),
    operationId: wait.operationId,
    deadlineAtUtcMs: wait.at.utcMs + wait.forMs,
  };
}
