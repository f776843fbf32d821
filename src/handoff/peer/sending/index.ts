import { hostname } from 'node:os';
import { Deadline } from '../../../agents/delivery/deadline.ts';
import { usageError } from '../../../agents/delivery/failure.ts';
import { characters } from '../../../agents/delivery/frame.ts';
import { ownAccount } from '../../../shared/account.ts';
import { addressMessage, resolveTarget } from '../binding.ts';
import { routeFor } from '../machine.ts';
import type { Operation, OperationResult } from '../operation.ts';
import { SenderLedger } from '../sender-ledger.ts';
import { machineFor } from '../ssh.ts';
import { ensureLedger } from '../upkeep.ts';
import type { Send, SendRequest } from './job.ts';
import { deadlineRefusal, resultOfDelivery } from './job.ts';
import { sendTracked } from './tracked.ts';

const PREFLIGHT_MS = 5000;

export async function send(operation: Operation, request: SendRequest): Promise<OperationResult> {
  const { context, deadline } = operation;
  const { correlationId: id, dryRun = false } = request;
  const wantsEvidence = Boolean(request.waitFor || request.requestAck || request.observeDelivery);
  if (dryRun && wantsEvidence) throw usageError('A dry run has no receipt, observation or wait.');
  // A send that was given no time is recorded as refused. That still needs its recipient and its body.
  const preflight = deadline.isInsufficient ? new Deadline(PREFLIGHT_MS, deadline.signal) : deadline;
  const addressed = await addressMessage({ ...operation, deadline: preflight }, request);
  const job: Send = {
    ...operation,
    ...addressed,
    request,
    message: { body: addressed.body, claims: claimsOf(request) },
  };
  const route = await routeFor(request.to);
  const chars = characters(route.compose(job.message));

  const isLocalMail = route.name === 'sandbox' && !job.machine.host;
  const isTracked = id !== undefined || wantsEvidence || (!dryRun && (request.isTracked || isLocalMail));
  const result = isTracked ? await sendTracked(job, new SenderLedger(context.home, id), id) : await sendUntracked(job);
  return { ...result, data: { chars, dryRun, ...result.data } };
}

/** One intent and one result for each target, in their order. A target that fails does not hold up the others. */
export async function sendToEach(
  operation: Operation,
  request: Omit<SendRequest, 'to' | 'correlationId'>,
  targets: Pick<SendRequest, 'to' | 'correlationId'>[],
): Promise<(OperationResult | { error: unknown })[]> {
  if (request.targetGeneration !== undefined) throw usageError('--target-generation is for one target.');
  const { body } = await addressMessage(operation, { ...request, to: targets[0]?.to ?? '' });
  const machine = machineFor(operation);
  const identityOf = (to: string): Promise<string> =>
    machine.resolve({ ...request.routeOptions, to }).then(
      ({ route, id }) => `${route} ${id}`,
      () => to,
    );
  const identities = await Promise.all(targets.map(({ to }) => identityOf(to)));
  const twice = targets[identities.findIndex((identity, index) => identities.indexOf(identity) < index)];
  if (twice) throw usageError(`${twice.to} is given twice. Nothing was sent.`);
  if (!request.dryRun && !targets[0]?.correlationId) ensureLedger(operation.context.home);
  return Promise.all(
    targets.map((target) =>
      send(operation, { ...request, ...target, body, isTracked: true }).catch((error) => ({ error })),
    ),
  );
}

async function sendUntracked(job: Send): Promise<OperationResult> {
  const target = await resolveTarget(job);
  if (job.request.dryRun) return { outcome: 'done', data: target.shown };
  const objection = deadlineRefusal(job.deadline);
  if (objection) throw objection;
  return resultOfDelivery(job, target, await job.machine.deliver(job.address, target, job.message));
}

function claimsOf({ anonymous, replyTo }: SendRequest): string[] {
  return [
    ...(anonymous ? [] : [`From: ${ownAccount()?.username ?? process.getuid?.()}@${hostname()}`]),
    ...(replyTo ? [`Reply-To: ${replyTo}`] : []),
  ];
}
