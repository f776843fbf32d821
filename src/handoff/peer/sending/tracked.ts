// A send that the ledger follows: claimed, fenced, attempted at most once, and perhaps awaited.

import { PeerError } from '../../../agents/delivery/failure.ts';
import type { Delivery, Recipient } from '../../../agents/delivery/types.ts';
import { errorMessage } from '../../../shared/errors.ts';
import { distPath } from '../../../shared/release.ts';
import { shellWord } from '../../../shared/text.ts';
import type { Intent } from '../../ledger/intent.ts';
import { waitForAnswer } from '../answers.ts';
import { bind, boundTarget, requireSameMessage, resolveTarget } from '../binding.ts';
import { takesReceipts, type WaitResult } from '../history.ts';
import type { OperationResult } from '../operation.ts';
import { report } from '../public-view.ts';
import { releaseMail } from '../sandbox-route.ts';
import type { SenderLedger } from '../sender-ledger.ts';
import { beginWait, claimSend, endWait, fence, type Receipt, recordAttempt, refuse, requireUnspent } from '../steps.ts';
import { awaitReceipt, outcomeOfWait, remoteReceiptFetcher, whyNoWait } from '../waiting.ts';
import { abandonedWait, deadlineRefusal, resultOfDelivery, type Send } from './job.ts';

export async function sendTracked(
  job: Send,
  ledger: SenderLedger,
  given: string | undefined,
): Promise<OperationResult> {
  const { deadline } = job;
  const { dryRun, requestAck, observeDelivery } = job.request;
  const wantsAnswer = job.request.waitFor === 'answered';
  const waitFor = job.request.waitFor === 'answered' ? undefined : job.request.waitFor;
  const { intent, target } =
    given !== undefined
      ? await reopen(job, ledger, given)
      : await resolveTarget(job).then((found) => ({ target: found, intent: bind(ledger, job, found) }));
  const { id } = intent;
  if (dryRun) {
    if (target instanceof PeerError) throw target;
    return withHistory({ outcome: 'done', data: target.shown }, ledger, id);
  }

  const ack = Boolean(requestAck || waitFor === 'acknowledged');
  claimSend(ledger, id, { ack, observation: Boolean(observeDelivery || waitFor === 'delivered') });
  const operationId = waitFor && beginWait(ledger, id, waitFor, deadline.leftMs);
  const noWait = waitFor && whyNoWait(intent, waitFor, deadline);
  const cannotShow = noWait ? waitFor : wantsAnswer && intent.binding.route !== 'sandbox' ? 'answered' : undefined;
  const objection =
    target instanceof PeerError ? target : (deadlineRefusal(deadline) ?? (cannotShow && unsupported(cannotShow)));
  if (objection || target instanceof PeerError) {
    const { reason, message, details } = objection as PeerError;
    refuse(ledger, id, reason);
    if (operationId) endWait(ledger, id, operationId, noWait ?? abandonedWait(deadline));
    const outcome = reason === 'stopped_by_operator' ? 'stopped' : 'failed';
    return withHistory({ outcome, data: { ...details, reason, error: message } }, ledger, id);
  }

  const result = resultOfDelivery(job, target, await attempt(job, ledger, intent, target, ack));
  if (wantsAnswer && result.outcome === 'done') {
    const { outcome, data } = await waitForAnswer(job, id);
    return withHistory({ outcome, data: { ...result.data, answer: data.answer } }, ledger, id);
  }
  if (!operationId) return withHistory(result, ledger, id);
  const fetchReceipt = remoteReceiptFetcher(ledger, intent, job.machine, deadline);
  const waited = await awaitReceipt(ledger, id, operationId, deadline, fetchReceipt).catch(
    (): WaitResult => ({ status: 'failed' }),
  );
  return withHistory({ ...result, outcome: outcomeOfWait(waited) }, ledger, id);
}

/**
 * A mistake in the request throws, and the id stays usable. For a target that has gone it returns the error, and the id
 * is spent.
 */
async function reopen(
  job: Send,
  ledger: SenderLedger,
  id: string,
): Promise<{ intent: Intent; target: Recipient | PeerError }> {
  const intent = ledger.read(id);
  requireUnspent(ledger, intent);
  requireSameMessage(intent, job);
  const target = await boundTarget(intent, job).catch((error) =>
    error.reason === 'stale_target' ? (error as PeerError) : Promise.reject(error),
  );
  return { intent, target };
}

async function attempt(
  job: Send,
  ledger: SenderLedger,
  intent: Intent,
  target: Recipient,
  wantsAck: boolean,
): Promise<Delivery> {
  const { id } = intent;
  if (intent.mail) return { outcome: releaseMail(job.context, ledger, id).stored ? 'submitted' : 'refused' };
  const receipt = fence(ledger, id, wantsAck && takesReceipts(intent) && target.route !== 'sandbox');
  const message = { ...job.message, id, postscript: receipt && receiptInstructions(ledger.home, receipt) };
  // Only a route's own checks throw a `PeerError`, and they come before its effect.
  const delivery = await job.machine
    .deliver(job.address, target, message)
    .catch(
      (error): Delivery =>
        error instanceof PeerError
          ? { outcome: 'refused', reason: error.reason, error: error.message }
          : { outcome: 'unknown', error: errorMessage(error) },
    );
  try {
    recordAttempt(ledger, id, delivery);
  } catch (error) {
    job.context.log.warn(`The outcome could not be recorded, so the ledger will say "unknown": ${errorMessage(error)}`);
  }
  return delivery;
}

/** Adds the ledger's record to a result. If that cannot be read, the send's own outcome is still reported. */
function withHistory({ outcome, data }: OperationResult, ledger: SenderLedger, id: string): OperationResult {
  try {
    const history = report(ledger.read(id), ledger.clock());
    return { outcome, data: { ...history.data, ...data }, history };
  } catch (error) {
    const unavailable = { reason: 'handoff_history_unavailable', retryAllowed: false };
    return { outcome, data: { ...data, ...unavailable }, history: new Error(errorMessage(error)) };
  }
}

function unsupported(waitFor: string): PeerError {
  return new PeerError(
    'evidence_unsupported',
    `Nothing was sent: this target cannot show that a message was ${waitFor}.`,
    '',
  );
}

/** The command has absolute paths to this sandy and this ledger, since the recipient's PATH might lead to others. */
function receiptInstructions(home: string, receipt: Receipt): string {
  const handler = ['env', `SANDY_HOME=${home}`, process.execPath, distPath('sandy-peer.cjs'), 'ack', '--receipt', '-'];
  return [
    'The sender asks for a receipt. It says only that you got this, and permits nothing else.',
    `To give it, run: ${handler.map(shellWord).join(' ')}`,
    `with this on its stdin: ${JSON.stringify({ schemaVersion: 1, kind: 'receipt', ...receipt })}`,
  ].join('\n');
}
