import { existsSync } from 'node:fs';
import { PeerError } from '../../agents/delivery/failure.ts';
import { ledgerFolder } from '../../store/handoff-layout.ts';
import type { Binding, LedgerEvent, Mail } from '../../store/schemas/ledger.ts';
import { DamagedError } from '../../store/stored-json.ts';
import { type Clock, systemClock } from '../ledger/clock.ts';
import type { Intent } from '../ledger/intent.ts';
import { LedgerStore } from '../ledger/store.ts';

const MAX_INTENTS = 10_000;

/** The ledger as `sandy-peer` uses it. Opening it writes nothing, and missing history is an error of its own. */
export class SenderLedger {
  readonly home: string;
  readonly clock: Clock;
  readonly store: LedgerStore;

  /** `id` is the intent that the caller is after, for the error. */
  constructor(home: string, id?: string, clock = systemClock()) {
    this.home = home;
    this.clock = clock;
    const ledger = whole(id, () => LedgerStore.open(ledgerFolder(home), clock));
    if (!ledger)
      throw unavailable(
        'ledger_missing',
        id,
        `There is no ledger in ${home}.`,
        'Start one with: sandy-peer handoff init',
      );
    this.store = ledger;
  }

  static exists(home: string): boolean {
    return existsSync(ledgerFolder(home));
  }

  read(id: string): Intent {
    const intent = whole(id, () => this.store.read(id));
    if (intent) return intent;
    throw unavailable(
      'id_unknown',
      id,
      `The ledger has no intent ${id}.`,
      'Use an id from sandy-peer handoff prepare or handoff list.',
    );
  }

  prepare(id: string, intent: { binding: Binding; mail?: Mail }, body?: Uint8Array): Intent {
    if (this.store.size() >= MAX_INTENTS) {
      throw new PeerError(
        'handoff_ledger_capacity',
        `The ledger holds ${MAX_INTENTS} intents.`,
        'Make room with: sandy-peer handoff archive',
      );
    }
    if (!this.store.prepare(id, intent, body)) throw alreadyAttempted(id);
    return this.read(id);
  }

  /** Records what `decide` makes of the history as it stands. It is asked again whenever another process came first. */
  change(id: string, decide: (intent: Intent) => LedgerEvent | undefined): Intent {
    for (;;) {
      const intent = this.read(id);
      const event = decide(intent);
      const changed = event ? this.store.append(intent, event) : intent;
      if (changed) return changed;
    }
  }
}

export function alreadyAttempted(id: string): PeerError {
  return new PeerError(
    'handoff_already_attempted',
    `The id ${id} is spent, and nothing was sent now.`,
    `See: sandy-peer handoff status --correlation-id ${id}`,
  );
}

function whole<T>(id: string | undefined, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw error instanceof DamagedError ? unavailable('ledger_corrupt', id, error.message, error.fix) : error;
  }
}

function unavailable(context: string, correlationId: string | undefined, cause: string, fix: string): PeerError {
  const retry = { allowed: false, reason: 'history_unavailable' };
  const details = correlationId
    ? { handoffQuery: { schemaVersion: 1, correlationId, status: 'unknown', context, retry } }
    : { context };
  return new PeerError('handoff_history_unavailable', cause, fix, { details });
}
