import { ledgerFolder } from '../store/handoff-layout.ts';
import type { Mail } from '../store/schemas/ledger.ts';
import { ensureIndexes } from './indexes.ts';
import { type Clock, systemClock } from './ledger/clock.ts';
import type { Intent } from './ledger/intent.ts';
import { LedgerStore } from './ledger/store.ts';

/** What every step of the pipeline works with. Supervisors and operator commands each open their own. */
export interface HandoffContext {
  sandyHome: string;
  ledger: LedgerStore;
  clock: Clock;
  /** Who is acting, for the manifest's `delivered_by`. */
  actor: string;
  /** Told of a failure that must not stop the other mail. */
  report: (error: unknown) => void;
}

export type HandoffOptions = Pick<HandoffContext, 'sandyHome' | 'actor' | 'report'> & { clock?: Clock };

/** An intent that is mail between sandboxes. */
export type MailIntent = Intent & { mail: Mail };

/** `undefined` until some launch has started the ledger. */
export function openHandoffs({ clock = systemClock(), ...options }: HandoffOptions): HandoffContext | undefined {
  const ledger = LedgerStore.open(ledgerFolder(options.sandyHome), clock);
  if (ledger === undefined) return undefined;
  const handoffs = { ...options, ledger, clock };
  ensureIndexes(handoffs);
  return handoffs;
}

/** Like `openHandoffs`, but starts the ledger if there is none. */
export function startHandoffs({ clock = systemClock(), ...options }: HandoffOptions): HandoffContext {
  LedgerStore.create(ledgerFolder(options.sandyHome), clock);
  const handoffs = openHandoffs({ ...options, clock });
  if (handoffs === undefined) throw new Error('the ledger vanished as it was started');
  return handoffs;
}
