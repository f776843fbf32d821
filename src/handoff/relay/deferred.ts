import type { Stamp } from '../../store/schemas/ledger.ts';
import type { HandoffContext, MailIntent } from '../context.ts';
import { Indexes } from '../indexes.ts';
import { elapsedMs } from '../ledger/clock.ts';
import { dueInMs, isDeferred, isExpired } from '../mail.ts';
import { MailCache } from './mail-cache.ts';

/** Between two looks for the deferred mail of other senders, for each piece that there is. */
const REST_MS_EACH = 50;

/** Stores deferred mail as it comes due, also that of senders which have stopped. */
export class DeferredMail {
  private readonly handoffs: HandoffContext;
  private readonly cache: MailCache;
  private rest: { since: Stamp; forMs: number } | undefined;

  constructor(handoffs: HandoffContext) {
    this.handoffs = handoffs;
    this.cache = new MailCache(handoffs);
  }

  /** For mail that this sandbox has just sent. */
  expect(intent: MailIntent): void {
    const { rest } = this;
    if (rest && isDeferred(intent)) rest.forMs = Math.min(rest.forMs, dueInMs(intent, rest.since));
  }

  /** Gives the time until the next piece is due. */
  storeDue(): number {
    const now = this.handoffs.clock();
    const restMs = this.rest ? this.rest.forMs - elapsedMs(this.rest.since, now) : 0;
    if (restMs > 0) return restMs;
    const isStale = (intent: MailIntent): boolean => dueInMs(intent, now) <= 0 || isExpired(intent.mail.expiresAt, now);
    const left = this.cache.sync(new Indexes(this.handoffs).deferred(), isStale).filter(isDeferred);
    const soonestMs = left.reduce((least, it) => (isStale(it) ? least : Math.min(least, dueInMs(it, now))), Infinity);
    const forMs = Math.min(soonestMs, left.length * REST_MS_EACH);
    // With little mail a look costs nothing, and each sweep takes one.
    this.rest = left.length > 20 ? { since: now, forMs } : undefined;
    return soonestMs;
  }
}
