import { hostname, userInfo } from 'node:os';
import { characters } from '../../../agents/delivery/body.ts';
import { Budget } from '../../../agents/delivery/budget.ts';
import { usageError } from '../../../agents/delivery/failure.ts';
import { destinationOf, resolveTarget } from '../binding.ts';
import type { Call, Outcome } from '../call.ts';
import { readBody } from '../input.ts';
import { Journal } from '../journal.ts';
import { routeFor } from '../machine.ts';
import { correlationId, type Options, waitTarget, whole } from '../options.ts';
import { outcomeOf, type Send, tooLate } from '../sending/job.ts';
import { sendTracked } from '../sending/tracked.ts';

export async function send(call: Call): Promise<Outcome> {
  const { context, options, signal } = call;
  const id = options['correlation-id'] === undefined ? undefined : correlationId(options);
  const waitFor = options['wait-for'] === undefined ? undefined : waitTarget(options);
  const wantsEvidence = Boolean(waitFor ?? (options['request-ack'] || options['observe-delivery']));
  if (options['dry-run'] && wantsEvidence) throw usageError('A dry run has no receipt, observation or wait.');
  const budget = Budget.ofSeconds(whole(options, 'wait-timeout'), signal);
  // Too short a budget refuses the send itself, which takes a target and a message to refuse.
  const preflight = budget.isInsufficient ? new Budget(5000, signal) : budget;
  const destination = destinationOf(call, preflight);
  const body = await readBody(options, preflight);
  const job: Send = { ...call, ...destination, body, budget, waitFor, parcel: { body, claims: claimsOf(options) } };
  const route = await routeFor(job.address.to);
  const chars = characters(route.compose(job.parcel));

  const isTracked =
    id !== undefined || wantsEvidence || (route.name === 'sandbox' && !job.machine.host && !options['dry-run']);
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

function claimsOf(options: Options): string[] {
  const replyTo = options['no-reply-to'] ? undefined : options['reply-to'];
  return [
    ...(options['no-from'] ? [] : [`From: ${userInfo().username}@${hostname()}`]),
    ...(replyTo ? [`Reply-To: ${replyTo}`] : []),
  ];
}
