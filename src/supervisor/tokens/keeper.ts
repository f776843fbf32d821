import type { Token } from '../../agents/tokens.ts';
import { errorMessage } from '../../shared/errors.ts';
import { within } from '../../shared/waiting.ts';

/** Where a keeper's token comes from. */
export interface TokenStore {
  /** A token is renewed when it has less than this left. */
  marginMs: number;
  /** The token as it is now. It runs no program of the user's. */
  read(): Promise<Token | undefined>;
  /** Tries to replace `stale`. Gives the cause if that is known to have failed. */
  renew(stale: Token | undefined): Promise<string | undefined>;
  /** For the operator and the agent: what is wrong, and what to do. */
  complaint(cause: string | undefined): string;
}

/** A request waits this long. The renewal itself goes on. */
const WAIT_MS = 60_000;
const BURST = 5;
const REFILL_MS = 60_000;

/** A token bucket. It goes by the wall clock, so that it fills while a laptop sleeps. */
class RateLimit {
  private left = BURST;
  private at = Date.now();

  take(): boolean {
    const now = Date.now();
    this.left = Math.min(BURST, this.left + Math.max(0, now - this.at) / REFILL_MS);
    this.at = now;
    if (this.left < 1) return false;
    this.left--;
    return true;
  }

  giveBack(): void {
    this.left++;
  }
}

/** Keeps one token fresh for one sandbox. Whatever the sandbox does, it starts few renewals, and one at a time. */
export class TokenKeeper {
  /** Called after each renewal, whatever came of it. */
  onSettled: () => unknown = () => undefined;
  /** Called when renewals begin to fail, and when they work again. */
  onHealth: (isFailing: boolean) => void = () => undefined;
  private readonly store: TokenStore;
  private readonly warn: (text: string) => void;
  /** Apart, so that a sandbox which reports many refusals cannot keep an expired token from being renewed. */
  private readonly limits = { expired: new RateLimit(), refused: new RateLimit() };
  private running: Promise<void> | undefined;
  private cause: string | undefined;
  private hasWarned = false;
  private failedValue: string | undefined;

  constructor(store: TokenStore, warn: (text: string) => void) {
    this.store = store;
    this.warn = warn;
  }

  get isRenewing(): boolean {
    return this.running !== undefined;
  }

  /** The token as it is now. If it is about to expire, a renewal starts. */
  async check(): Promise<Token | undefined> {
    const token = await this.store.read();
    if (this.isDue(token)) this.renew(token, 'expired');
    // The user has signed in again on the host.
    else if (token?.value !== this.failedValue) this.recover();
    return token;
  }

  /** A token that has not expired, after waiting for any renewal. Otherwise the reason why there is none. */
  async fresh(): Promise<Token | string> {
    let token = await this.check();
    if (this.running) {
      await within(WAIT_MS, this.running);
      token = await this.store.read();
    }
    if (token && !hasExpired(token)) return token;
    return this.store.complaint(this.running ? `its renewal has taken over ${WAIT_MS / 1000} s` : this.cause);
  }

  /** The vendor has answered this token with a 401. */
  refused(token: Token): void {
    this.renew(token, 'refused');
  }

  /** Resolves once no renewal is under way. */
  async settled(): Promise<void> {
    await this.running;
  }

  private isDue(token: Token | undefined): boolean {
    return !token || hasExpired(token, this.store.marginMs);
  }

  private renew(stale: Token | undefined, why: 'expired' | 'refused'): void {
    if (this.running || !this.limits[why].take()) return;
    this.running = this.attempt(stale, why)
      .catch((error) => this.fail(errorMessage(error)))
      .finally(() => {
        this.running = undefined;
        this.onSettled();
      });
  }

  private async attempt(stale: Token | undefined, why: 'expired' | 'refused'): Promise<void> {
    const cause = await this.store.renew(stale);
    const token = await this.store.read();
    this.failedValue = token?.value;
    if (this.isDue(token) || (why === 'refused' && token?.value === stale?.value)) return this.fail(cause);
    this.recover();
    // The next expiry comes with time alone, so this one was not the sandbox's doing.
    if (why === 'expired') this.limits.expired.giveBack();
  }

  private recover(): void {
    if (this.hasWarned) this.onHealth(false);
    [this.cause, this.hasWarned] = [undefined, false];
  }

  private fail(cause: string | undefined): void {
    this.cause = cause;
    if (this.hasWarned) return;
    this.hasWarned = true;
    this.warn(this.store.complaint(cause));
    this.onHealth(true);
  }
}

export function hasExpired({ expiresAt = Number.POSITIVE_INFINITY }: Token, marginMs = 0): boolean {
  return expiresAt - marginMs <= Date.now();
}
