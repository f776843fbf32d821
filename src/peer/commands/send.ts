import { hostname, userInfo } from 'node:os';
import type { Intent } from '../../handoff/ledger/intent.ts';
import { errorMessage } from '../../shared/errors.ts';
import type { JsonObject } from '../../shared/json.ts';
import { distPath } from '../../shared/release.ts';
import { shellWord } from '../../shared/text.ts';
import { addressOf, bind, boundTarget, type Order, requireSameMessage, resolveTarget } from '../binding.ts';
import { Budget } from '../budget.ts';
import type { Call, Outcome } from '../call.ts';
import { PeerError, usageError } from '../failure.ts';
import { takesReceipts, type WaitResult } from '../history.ts';
import { characters, readBody } from '../input.ts';
import { Journal } from '../journal.ts';
import { correlationId, type Options, waitTarget, whole } from '../options.ts';
import { report } from '../public-view.ts';
import { routeFor } from '../routes/index.ts';
import { releaseMail } from '../routes/sandbox.ts';
import type { Delivery, Parcel, Target } from '../routes/types.ts';
import { machineFor } from '../ssh.ts';
import { beginWait, claimSend, endWait, fence, type Receipt, recordAttempt, refuse, requireUnspent } from '../steps.ts';
import { awaitReceipt, exitStatusOf, hopeless } from '../waiting.ts';
import { remoteLook } from './wait.ts';

interface Send extends Call, Order {
  budget: Budget;
  parcel: Parcel;
  waitFor: 'delivered' | 'acknowledged' | undefined;
}

export async function send(call: Call): Promise<Outcome> {
  const { context, options, signal } = call;
  const id = options['correlation-id'] === undefined ? undefined : correlationId(options);
  const waitFor = options['wait-for'] === undefined ? undefined : waitTarget(options);
  const wantsEvidence = Boolean(waitFor ?? (options['request-ack'] || options['observe-delivery']));
  if (options['dry-run'] && wantsEvidence) throw usageError('A dry run has no receipt, observation or wait.');
  const budget = Budget.ofSeconds(whole(options, 'wait-timeout'), signal);
  // Too short a budget refuses the send itself, which takes a target and a message to refuse.
  const preflight = budget.isInsufficient ? new Budget(5000, signal) : budget;
  const order = {
    machine: machineFor(context, options, preflight),
    address: addressOf(options),
    generation: options['target-generation'],
  };
  const body = await readBody(options, preflight);
  const job: Send = { ...call, ...order, body, budget, waitFor, parcel: { body, claims: claimsOf(options) } };
  const chars = characters(routeFor(job.address.to).compose(job.parcel));

  const isTracked =
    id !== undefined ||
    wantsEvidence ||
    (routeFor(job.address.to).name === 'sandbox' && !job.machine.host && !options['dry-run']);
  const outcome = isTracked ? await sendTracked(job, new Journal(context.home, id), id) : await sendUntracked(job);
  return { ...outcome, json: { chars, dryRun: options['dry-run'] === true, ...outcome.json } };
}

async function sendUntracked(job: Send): Promise<Outcome> {
  const target = await resolveTarget(job);
  if (job.options['dry-run']) return { json: target.shown, text: 'The target is there. Nothing was sent.' };
  const objection = tooLate(job.budget);
  if (objection) throw objection;
  return outcomeOf(job, target, await job.machine.deliver(job.address, target, job.parcel));
}

async function sendTracked(job: Send, journal: Journal, given: string | undefined): Promise<Outcome> {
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
    recordAttempt(journal, id, delivery.outcome);
  } catch (error) {
    job.context.log.warn(`The outcome could not be recorded, so the ledger will say "unknown": ${errorMessage(error)}`);
  }
  return delivery;
}

function outcomeOf({ signal }: Send, target: Target, { outcome, reason, error, shown }: Delivery): Outcome {
  const json: JsonObject = { ...target.shown, ...shown };
  if (outcome === 'submitted') return { json, text: 'Submitted. That does not say that it was read.' };
  const cause =
    outcome === 'unknown' ? 'It may or may not have been submitted. Do not send it again.' : 'It was not submitted.';
  const fallback = outcome === 'unknown' ? 'native_outcome_unknown' : 'native_submission_refused';
  const text = `${cause} ${error ?? ''}`.trim();
  return { status: signal.aborted ? 130 : 1, json: { ...json, reason: reason ?? fallback, error: text }, text };
}

/** What is known of a send stays known, also when its history cannot be read back. */
function withHistory(outcome: Outcome, journal: Journal, id: string): Outcome {
  try {
    const { json, text } = report(journal.read(id), journal.clock());
    return { ...outcome, json: { ...outcome.json, ...json }, text: `${outcome.text}\n${text}` };
  } catch (error) {
    return {
      ...outcome,
      json: { ...outcome.json, reason: 'handoff_history_unavailable', retryAllowed: false },
      text: `${outcome.text}\n${errorMessage(error)}`,
    };
  }
}

function tooLate(budget: Budget): PeerError | undefined {
  if (!budget.isOver) return undefined;
  const { reason = '' } = abandoned(budget);
  const cause = budget.isInsufficient
    ? 'Five seconds of --wait-timeout are kept for clean-up, so give at least 6.'
    : 'It was stopped, or its time ran out.';
  return new PeerError(reason, `Nothing was sent. ${cause}`, '', { exitCode: budget.signal.aborted ? 130 : 1 });
}

function abandoned(budget: Budget): WaitResult {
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

function unsupported(waitFor: string): PeerError {
  return new PeerError(
    'evidence_unsupported',
    `Nothing was sent: this target cannot show that a message was ${waitFor}.`,
    '',
  );
}

function claimsOf(options: Options): string[] {
  const replyTo = options['no-reply-to'] ? undefined : options['reply-to'];
  return [
    ...(options['no-from'] ? [] : [`From: ${userInfo().username}@${hostname()}`]),
    ...(replyTo ? [`Reply-To: ${replyTo}`] : []),
  ];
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
