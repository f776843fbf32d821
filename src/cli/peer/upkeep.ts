// The commands about the whole ledger.
import { listIntents } from '../../handoff/peer/status.ts';
import * as upkeep from '../../handoff/peer/upkeep.ts';
import { table } from '../../shared/table.ts';
import type { Call, Outcome } from './call.ts';
import { EXIT_STATUS } from './call.ts';

export function list({ context }: Call): Outcome {
  const { outcome, data } = listIntents(context.home);
  const text = table([
    ['ID', 'PREPARED', 'STATE', 'TO'],
    ...data.handoffs.map(({ handoff, to, host, preparedAtUtcMs }) => [
      handoff.correlationId,
      new Date(preparedAtUtcMs).toISOString(),
      handoff.state,
      host ? `${to} on ${host}` : to,
    ]),
    ...data.damaged.map(({ correlationId, error }) => [correlationId, '-', 'damaged', error]),
  ]).join('\n');
  return { status: EXIT_STATUS[outcome], json: { ...data }, text };
}

export function init({ context }: Call): Outcome {
  const json = upkeep.startLedger(context);
  return { json, text: `Started the ledger ${json.ledgerEpoch}.` };
}

export function quarantine({ context }: Call): Outcome {
  const json = upkeep.quarantine(context);
  return { json, text: `Quarantined ${json.quarantined} intents. None of them will be sent or acknowledged.` };
}

export function compact({ context }: Call): Outcome {
  const json = upkeep.compact(context);
  return { json, text: `Compacted ${json.compacted} intents. Each keeps its binding and its fence.` };
}

export function archive({ context }: Call): Outcome {
  const json = upkeep.archive(context);
  const text =
    'archived' in json
      ? `Moved ${json.archived} intents to ${json.archive}. Their ids can never be sent.`
      : `Moved the damaged ledger to ${json.archive}. Started the ledger ${json.ledgerEpoch}. Restart each sandbox that has handoff on.`;
  return { json, text };
}
