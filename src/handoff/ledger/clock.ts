import { uptime } from 'node:os';
import { bootSessionId } from '../../host/process-identity.ts';
import { PLATFORM } from '../../shared/platform.ts';
import type { Stamp } from '../../store/schemas/ledger.ts';

export type Clock = () => Stamp;

export function systemClock(): Clock {
  return () => {
    // Linux stops hrtime during sleep and macOS does not, but macOS derives its uptime from the wall clock.
    const monotonicMs = PLATFORM.hrtimeCountsSleep ? Number(process.hrtime.bigint() / 1_000_000n) : uptime() * 1000;
    return { utcMs: Date.now(), bootId: bootSessionId(), monotonicMs: Math.round(monotonicMs) };
  };
}

/** Within one boot, a jump of the wall clock changes nothing. */
export function elapsedMs(since: Stamp, now: Stamp): number {
  if (since.bootId === now.bootId) return now.monotonicMs - since.monotonicMs;
  return Math.max(now.utcMs - since.utcMs, now.monotonicMs);
}
