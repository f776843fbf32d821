// Queries of the ledger. None of them writes anything.
import { errorMessage } from '../../shared/errors.ts';
import type { Phase } from './history.ts';
import type { OperationResult } from './operation.ts';
import { type IntentReport, report } from './public-view.ts';
import { SenderLedger } from './sender-ledger.ts';

export interface IntentList {
  ledgerEpoch: string;
  /** Oldest first. */
  handoffs: (IntentReport['data'] & {
    to: string;
    host: string | null;
    preparedAtUtcMs: number;
    historyPhase: Phase;
  })[];
  damaged: { correlationId: string; error: string }[];
  reason?: string;
}

export function intentStatus(home: string, id: string): IntentReport {
  const ledger = new SenderLedger(home, id);
  return report(ledger.read(id), ledger.clock());
}

/** A damaged intent makes the outcome `failed`, and the others are still listed. */
export function listIntents(home: string): OperationResult<IntentList> {
  const ledger = new SenderLedger(home);
  const now = ledger.clock();
  const damaged: IntentList['damaged'] = [];
  const intents = ledger.store.ids().flatMap((id) => {
    try {
      return ledger.read(id);
    } catch (error) {
      damaged.push({ correlationId: id, error: errorMessage(error) });
      return [];
    }
  });
  const handoffs = intents
    .sort((a, b) => a.preparedAt.utcMs - b.preparedAt.utcMs)
    .map((intent) => {
      const { binding, preparedAt } = intent;
      const { data, phase } = report(intent, now);
      const to = binding.address ?? `sandy:${binding.target}`;
      return { to, host: binding.host ?? null, preparedAtUtcMs: preparedAt.utcMs, historyPhase: phase, ...data };
    });
  const failure = damaged.length > 0 && { reason: 'handoff_ledger_corrupt' };
  return {
    outcome: failure ? 'failed' : 'done',
    data: { ledgerEpoch: ledger.store.epoch, handoffs, damaged, ...failure },
  };
}
