import { errorMessage } from '../../../shared/errors.ts';
import { table } from '../../../shared/table.ts';
import type { Call, Outcome } from '../call.ts';
import { phaseOf } from '../history.ts';
import { Journal } from '../journal.ts';
import { correlationId } from '../options.ts';
import { report } from '../public-view.ts';

export function status({ context, options }: Call): Outcome {
  const id = correlationId(options);
  const journal = new Journal(context.home, id);
  return report(journal.read(id), journal.clock());
}

/** A damaged intent is named, hides no other, and makes the status 1. */
export function listIntents({ context }: Call): Outcome {
  const journal = new Journal(context.home);
  const now = journal.clock();
  const damaged: { correlationId: string; error: string }[] = [];
  const intents = journal.ledger.ids().flatMap((id) => {
    try {
      return journal.read(id);
    } catch (error) {
      damaged.push({ correlationId: id, error: errorMessage(error) });
      return [];
    }
  });
  const handoffs = intents
    .sort((a, b) => a.preparedAt.utcMs - b.preparedAt.utcMs)
    .map((intent) => ({
      to: intent.binding.address ?? `sandy:${intent.binding.target}`,
      host: intent.binding.host ?? null,
      preparedAtUtcMs: intent.preparedAt.utcMs,
      historyPhase: phaseOf(intent, now),
      ...report(intent, now).json,
    }));
  const rows = handoffs.map(({ handoff, to, host, preparedAtUtcMs }) => [
    handoff.correlationId,
    new Date(preparedAtUtcMs).toISOString(),
    handoff.state,
    host ? `${to} on ${host}` : to,
  ]);
  const text = table([
    ['ID', 'PREPARED', 'STATE', 'TO'],
    ...rows,
    ...damaged.map(({ correlationId: id, error }) => [id, '-', 'damaged', error]),
  ]).join('\n');
  const failure = damaged.length > 0 && { reason: 'handoff_ledger_corrupt' };
  return { status: failure ? 1 : 0, json: { ledgerEpoch: journal.ledger.epoch, handoffs, damaged, ...failure }, text };
}
