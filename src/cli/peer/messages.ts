// The commands that find a recipient, send to it and follow one message.

import { Deadline } from '../../agents/delivery/deadline.ts';
import { PeerError } from '../../agents/delivery/failure.ts';
import * as ledger from '../../api/ledger.ts';
import { addressOf } from '../../handoff/peer/list.ts';
import type { MessageRequest, Operation, OperationResult } from '../../handoff/peer/operation.ts';
import type { SendRequest } from '../../handoff/peer/sending/job.ts';
import { table } from '../../shared/table.ts';
import type { Call, Outcome } from './call.ts';
import { describeIntent, EXIT_STATUS, intentOutcome } from './call.ts';
import { readBody } from './input.ts';
import { correlationId, type Options, routeOptions, waitTarget, whole } from './options.ts';

/** The end of `--wait-timeout` is kept for recording what happened. */
const RESERVE_MS = 5000;
const LIST_SECONDS = 30;

export async function list(call: Call): Promise<Outcome> {
  const { options } = call;
  const request = { agent: options.agent, all: options.all, routeOptions: routeOptions(options) };
  const { outcome, data, errors } = await ledger.listRecipients(operationOf(call, LIST_SECONDS), request);
  const sessions = data.sessions.map((row): typeof row =>
    options['with-target-generation'] ? row : { ...row, targetGeneration: undefined },
  );
  const rows = sessions.map((row) => [
    row.agent,
    addressOf(row),
    row.pid ? row.name : '',
    row.status ?? (row.alive ? 'running' : 'stopped'),
    row.cwd,
    row.targetGeneration,
  ]);
  const lines = table([
    ['AGENT', 'TO', 'NAME', 'STATUS', 'FOLDER'],
    ...rows.map((row) => row.map((cell) => String(cell ?? ''))),
  ]);
  const text = [...(sessions.length > 0 ? lines : ['No agent is running that can be reached.']), ...errors].join('\n');
  return { status: EXIT_STATUS[outcome], json: { ...data, sessions }, text };
}

/** For people, the id alone. */
export async function prepare(call: Call): Promise<Outcome> {
  const { data } = await ledger.prepare(operationOf(call), messageOf(call.options));
  return { json: data, text: data.handoff.correlationId };
}

export async function send(call: Call): Promise<Outcome> {
  const { options } = call;
  const request: SendRequest = {
    ...messageOf(options),
    correlationId: options['correlation-id'] === undefined ? undefined : correlationId(options),
    waitFor: options['wait-for'] === undefined ? undefined : waitTarget(options),
    requestAck: options['request-ack'],
    observeDelivery: options['observe-delivery'],
    dryRun: options['dry-run'],
    replyTo: options['no-reply-to'] ? undefined : options['reply-to'],
    anonymous: options['no-from'],
  };
  const { outcome, data, history } = await ledger.send(operationOf(call), request);
  const dryRun = history ? 'The binding holds. Nothing was sent.' : 'The target is there. Nothing was sent.';
  const headline = data.error ?? (request.dryRun ? dryRun : 'Submitted. That does not say that it was read.');
  return { status: EXIT_STATUS[outcome], json: data, text: [headline, ...describeHistory(history)].join('\n') };
}

export function status({ context, options }: Call): Outcome {
  return intentOutcome(ledger.intentStatus(context.home, correlationId(options)));
}

export async function wait(call: Call): Promise<Outcome> {
  const [id, wanted] = [correlationId(call.options), waitTarget(call.options)];
  const { outcome, data, history } = await ledger.waitFor(operationOf(call), id, wanted);
  return { status: EXIT_STATUS[outcome], json: data, text: describeHistory(history).join() };
}

/** The time counts from the start of the process, so that it covers the whole command. */
function operationOf({ context, options, signal }: Call, seconds = whole(options, 'wait-timeout')): Operation {
  const [host, ...others] = options.host ?? [];
  if (others.length > 0)
    throw new PeerError('handoff_fanout_runtime_unsupported', 'One command reaches one host.', 'Run it once for each.');
  return {
    context,
    deadline: new Deadline(seconds * 1000 - RESERVE_MS, signal, 0),
    ssh: {
      host,
      words: options['ssh-opt'],
      reportsIdentity: options['ssh-identity'],
      hostKey: options['require-ssh-host-key'],
    },
  };
}

function messageOf(options: Options): MessageRequest {
  return {
    to: options.to ?? '',
    body: (deadline) => readBody(options, deadline),
    targetGeneration: options['target-generation'],
    routeOptions: routeOptions(options),
  };
}

function describeHistory(history: OperationResult['history']): string[] {
  if (!history) return [];
  return [history instanceof Error ? history.message : describeIntent(history)];
}
