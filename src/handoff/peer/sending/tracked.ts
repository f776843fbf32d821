// A send that the ledger follows: claimed, fenced, attempted at most once, and perhaps awaited.

import { PeerError } from '../../../agents/delivery/failure.ts';
import type { Delivery, Target } from '../../../agents/delivery/types.ts';
import { errorMessage } from '../../../shared/errors.ts';
import { distPath } from '../../../shared/release.ts';
import { shellWord } from '../../../shared/text.ts';
import type { Intent } from '../../ledger/intent.ts';
import { bind, boundTarget, requireSameMessage, resolveTarget } from '../binding.ts';
import type { Outcome } from '../call.ts';
import { takesReceipts, type WaitResult } from '../history.ts';
import type { Journal } from '../journal.ts';
import { report } from '../public-view.ts';
import { releaseMail } from '../sandbox-route.ts';
import { beginWait, claimSend, endWait, fence, type Receipt, recordAttempt, refuse, requireUnspent } from '../steps.ts';
import { awaitReceipt, exitStatusOf, hopeless, remoteLook } from '../waiting.ts';
import { abandoned, outcomeOf, type Send, tooLate } from './job.ts';

export async function sendTracked(job: Send, journal: Journal, given: string | undefined): Promise<Outcome> {
  const { options, budget, waitFor } = job;
  const { intent, target } = given
    ? await reopen(job, journal, given)
    : await resolveTarget(job).then((found) => ({ target: found, intent: bind(journal, job, found) }));
  const { id } = intent;
  if (options['dry-run']) {
    if (target instanceof PeerError) throw target;
    return withHistory({ json: target.shown, text: 'The binding holds. Nothing was sent.' }, journal, id);
  }

  const ack = Boolean(options['request-ack'] || waitFor === 'acknowledged');
  claimSend(journal, id, { ack, observation: Boolean(options['observe-delivery'] || waitFor === 'delivered') });
  const operationId = waitFor && beginWait(journal, id, waitFor, budget.leftMs);
  const noWait = waitFor && hopeless(intent, waitFor, budget);
  const objection = target instanceof PeerError ? target : (tooLate(budget) ?? (noWait && unsupported(waitFor)));
  if (objection || target instanceof PeerError) {
    const { reason, message, exitCode, details } = objection as PeerError;
    refuse(journal, id, reason);
    if (operationId) endWait(journal, id, operationId, noWait ?? abandoned(budget));
    return withHistory({ status: exitCode, json: { ...details, reason, error: message }, text: message }, journal, id);
  }

  const outcome = outcomeOf(job, target, await attempt(job, journal, intent, target, ack));
  if (!operationId) return withHistory(outcome, journal, id);
  const look = remoteLook(journal, intent, job.machine, budget);
  const waited = await awaitReceipt(journal, id, operationId, budget, look).catch(
    (): WaitResult => ({ status: 'failed' }),
  );
  return withHistory({ ...outcome, status: exitStatusOf(waited) }, journal, id);
}

/** A mistake in the command throws and leaves the id usable. A target that has gone is given back, and spends it. */
async function reopen(
  job: Send,
  journal: Journal,
  id: string,
): Promise<{ intent: Intent; target: Target | PeerError }> {
  const intent = journal.read(id);
  requireUnspent(journal, intent);
  requireSameMessage(intent, job);
  const target = await boundTarget(intent, job).catch((error) =>
    error.reason === 'stale_target' ? (error as PeerError) : Promise.reject(error),
  );
  return { intent, target };
}

async function attempt(
  job: Send,
  journal: Journal,
  intent: Intent,
  target: Target,
  wantsAck: boolean,
): Promise<Delivery> {
  const { id } = intent;
  if (intent.mail) return { outcome: releaseMail(job.context, journal, id).stored ? 'submitted' : 'refused' };
  const receipt = fence(journal, id, wantsAck && takesReceipts(intent) && target.route !== 'sandbox');
  const parcel = { ...job.parcel, id, postscript: receipt && receiptInstructions(journal.home, receipt) };
  // Only a route's own checks throw a `PeerError`, and they come before its effect.
  const delivery = await job.machine
    .deliver(job.address, target, parcel)
    .catch(
      (error): Delivery =>
        error instanceof PeerError
          ? { outcome: 'refused', reason: error.reason, error: error.message }
          : { outcome: 'unknown', error: errorMessage(error) },
    );
  try {
    recordAttempt(journal, id, delivery);
  } catch (error) {
    job.context.log.warn(`The outcome could not be recorded, so the ledger will say "unknown": ${errorMessage(error)}`);
  }
  return delivery;
}

/** What is known of a send stays known, also when its history cannot be read back. */
function withHistory(outcome: Outcome, journal: Journal, id: string): Outcome {
  try {
    const { json, text } = report(journal.read(id), journal.clock());
    return { ...outcome, json: { ...json, ...outcome.json }, text: `${outcome.text}\n${text}` };
  } catch (error) {
    return {
      ...outcome,
      json: { ...outcome.json, reason: 'handoff_history_unavailable', retryAllowed: false },
      text: `${outcome.text}\n${errorMessage(error)}`,
    };
  }
}

function unsupported(waitFor: string): PeerError {
  return new PeerError(
    'evidence_unsupported',
    `Nothing was sent: this target cannot show that a message was ${waitFor}.`,
    '',
  );
}

/** It names this very program and ledger, never whatever the recipient's search path would find. */
function receiptInstructions(home: string, receipt: Receipt): string {
  const handler = ['env', `SANDY_HOME=${home}`, process.execPath, distPath('sandy-peer.cjs'), 'ack', '--receipt', '-'];
  return [
    'The sender asks for a receipt. It says only that you got this, and permits nothing else.',
    `To give it, run: ${handler.map(shellWord).join(' ')}`,
    `with this on its stdin: ${JSON.stringify({ schemaVersion: 1, kind: 'receipt', ...receipt })}`,
  ].join('\n');
}
