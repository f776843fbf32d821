import { PeerError } from '../../agents/delivery/failure.ts';
import type { OperationResult } from '../../handoff/peer/operation.ts';
import type { IntentReport } from '../../handoff/peer/public-view.ts';
import type { Context } from '../../host/context.ts';
import { asSandyError, errorMessage, Interrupted } from '../../shared/errors.ts';
import type { JsonObject } from '../../shared/json.ts';
import { table } from '../../shared/table.ts';
import type { Options } from './options.ts';

/** What a command is given. */
export interface Call {
  context: Context;
  /** Its `operands` follow the command's name. */
  options: Options;
  signal: AbortSignal;
  /** An outcome as the line or lines to print. */
  render(outcome: Outcome): string;
}

/** What a command prints, and its exit status. */
export interface Outcome {
  /** Default: 0. */
  status?: number;
  json: JsonObject;
  text: string;
}

export const EXIT_STATUS: Record<OperationResult['outcome'], number> = { done: 0, failed: 1, stopped: 130 };

/** The exit status and the JSON for an error. */
export function failureOf(error: unknown): Required<Outcome> {
  const { fix, exitCode } = asSandyError(error, '');
  const reason = error instanceof Interrupted ? 'stopped_by_operator' : 'operation_failed';
  const text = `${errorMessage(error)} ${fix}`.trim();
  const json = {
    error: text,
    ...(error instanceof PeerError ? { reason: error.reason, ...error.details } : { reason }),
  };
  return { status: exitCode, json, text };
}

/** An intent's state, for people. */
export function describeIntent({ data: { handoff, sandbox }, phase }: IntentReport): string {
  const { ack, wait } = handoff;
  const facts = Object.entries(sandbox ?? {}).map(([fact, holds]) => (holds ? fact : `not ${fact}`));
  return table([
    ['id:', handoff.correlationId],
    ['state:', `${handoff.state} (history: ${phase})`],
    ['submission:', handoff.submission.status],
    ['observation:', handoff.observation.status],
    ['receipt:', 'assurance' in ack ? `${ack.status}, by ${ack.assurance}${ack.late ? ', late' : ''}` : ack.status],
    [
      'latest wait:',
      'operationId' in wait ? `for ${wait.for}: ${wait.status}${wait.reason ? ` (${wait.reason})` : ''}` : 'none',
    ],
    ...(sandbox ? [['in the sandbox:', facts.join(', ')]] : []),
    ['next:', `${handoff.nextActions.join(', ') || 'nothing'}; it is never sent again`],
  ]).join('\n');
}

export function intentOutcome(intent: IntentReport): Outcome {
  return { json: intent.data, text: describeIntent(intent) };
}
