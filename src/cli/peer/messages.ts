// The commands that find a recipient, send to it and follow one message.

import { Deadline } from '../../agents/delivery/deadline.ts';
import { PeerError, usageError } from '../../agents/delivery/failure.ts';
import * as ledger from '../../api/ledger.ts';
import { quoteUntrusted } from '../../handoff/format/display.ts';
import type { AnswerReport } from '../../handoff/peer/answers.ts';
import { addressOf } from '../../handoff/peer/list.ts';
import type { MessageRequest, Operation, OperationResult } from '../../handoff/peer/operation.ts';
import type { SendRequest } from '../../handoff/peer/sending/job.ts';
import { table } from '../../shared/table.ts';
import type { Call, Outcome } from './call.ts';
import { describeIntent, EXIT_STATUS, failureOf, intentOutcome } from './call.ts';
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
  const why = data.unreachable.map(({ name, detail }) => `${name} cannot be reached now. ${detail}`);
  const text = [
    ...(sessions.length > 0 ? lines : ['No agent is running that can be reached.']),
    ...why,
    ...errors,
  ].join('\n');
  return { status: EXIT_STATUS[outcome], json: { ...data, sessions }, text };
}

/** For people, the id alone. */
export async function prepare(call: Call): Promise<Outcome> {
  if ((call.options.to?.length ?? 0) > 1) throw usageError('handoff prepare takes one --to. Run it once for each.');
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
  if ((options.to?.length ?? 0) > 1) return sendToSeveral(call, request);
  return outcomeOfSend(request, await ledger.send(operationOf(call), request));
}

async function sendToSeveral(call: Call, request: SendRequest): Promise<Outcome> {
  const { to = [], 'correlation-id': ids } = call.options;
  if (ids && ids.length !== to.length) throw usageError('Give one --correlation-id for each --to, in the same order.');
  const targets = to.map((one, place) => ({ to: one, correlationId: ids && correlationId(call.options, place) }));
  const outcomes = (await ledger.sendToEach(operationOf(call), request, targets)).map((result) =>
    'error' in result ? failureOf(result.error) : outcomeOfSend(request, result),
  );
  const statuses = outcomes.map(({ status }) => status);
  const results = outcomes.map(({ status, json }, place) => ({
    to: to[place],
    ok: status === 0,
    ...json,
    ...(status !== 0 && { retryAllowed: false }),
  }));
  return {
    status: statuses.includes(EXIT_STATUS.stopped) ? EXIT_STATUS.stopped : Number(statuses.some(Boolean)),
    json: { results },
    text: outcomes.map(({ text }, place) => `To ${to[place]}:\n${text}`).join('\n\n'),
  };
}

function outcomeOfSend(request: SendRequest, { outcome, data, history }: OperationResult): Required<Outcome> {
  const dryRun = history ? 'The binding holds. Nothing was sent.' : 'The target is there. Nothing was sent.';
  const headline = data.error ?? (request.dryRun ? dryRun : 'Submitted. That does not say that it was read.');
  const lines = [headline, ...describeHistory(history), ...describeAnswer(data.answer as AnswerReport | undefined)];
  return { status: EXIT_STATUS[outcome], json: data, text: lines.join('\n') };
}

export function status({ context, options }: Call): Outcome {
  return intentOutcome(ledger.intentStatus(context.home, correlationId(options)));
}

export async function wait(call: Call): Promise<Outcome> {
  const [id, wanted] = [correlationId(call.options), waitTarget(call.options)];
  const operation = operationOf(call);
  const { outcome, data, history } = await (wanted === 'answered'
    ? ledger.waitForAnswer(operation, id)
    : ledger.waitFor(operation, id, wanted));
  const lines = [...describeHistory(history), ...describeAnswer(data.answer as AnswerReport | undefined)];
  return { status: EXIT_STATUS[outcome], json: data, text: lines.join('\n') };
}

/** The time counts from the start of the process, so that it covers the whole command. */
function operationOf({ context, options, signal }: Call, seconds = whole(options, 'wait-timeout')): Operation {
  const [host, ...others] = options.host ?? [];
  if (others.length > 0)
    throw new PeerError('handoff_fanout_runtime_unsupported', 'One command reaches one host.', 'Run it once for each.');
  return {
    context,
    deadline: new Deadline(seconds * 1000 - (options['wait-for'] === 'answered' ? 0 : RESERVE_MS), signal, 0),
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
    to: options.to?.[0] ?? '',
    body: (deadline) => readBody(options, deadline),
    targetGeneration: options['target-generation'],
    routeOptions: routeOptions(options),
  };
}

function describeHistory(history: OperationResult['history']): string[] {
  if (!history) return [];
  return [history instanceof Error ? history.message : describeIntent(history)];
}

function describeAnswer(answer: AnswerReport | undefined): string[] {
  if (!answer) return [];
  if (answer.status === 'answered')
    return ['', quoteUntrusted(answer.body), ...answer.attachments.map(({ name, path }) => `${name} is at ${path}`)];
  const words = {
    timed_out: 'No answer has come yet. Wait again with: sandy-peer handoff wait',
    stopped: 'The wait was stopped. An answer can still come.',
    unsupported: 'Only a sandbox can answer.',
    failed: 'No answer can come.',
  };
  return [words[answer.status]];
}
