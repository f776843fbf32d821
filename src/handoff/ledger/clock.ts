import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { uptime } from 'node:os';
import { PLATFORM } from '../../shared/platform.ts';

/** A moment that other processes can compare with their own clock. */
export interface Stamp {
  /** For display, and for durations that span a reboot. */
  utcMs: number;
  bootId: string;
  /** Since that boot, sleep included. */
  monotonicMs: number;
}

export type Clock = () => Stamp;

export function systemClock(): Clock {
  let bootId: string | undefined;
  return () => {
    bootId ??= readBootId();
    // Linux stops hrtime during sleep and macOS does not, but macOS derives its uptime from the wall clock.
    const monotonicMs = PLATFORM.hrtimeCountsSleep ? Number(process.hrtime.bigint() / 1_000_000n) : uptime() * 1000;
    return { utcMs: Date.now(), bootId, monotonicMs: Math.round(monotonicMs) };
  };
}

/** Within one boot, a jump of the wall clock changes nothing. */
export function elapsedMs(since: Stamp, now: Stamp): number {
  if (since.bootId === now.bootId) return now.monotonicMs - since.monotonicMs;
  return Math.max(now.utcMs - since.utcMs, now.monotonicMs);
}

function readBootId(): string {
  if (PLATFORM.hasProcfs) return readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim();
  return execFileSync('/usr/sbin/sysctl', ['-n', 'kern.bootsessionuuid'], { encoding: 'utf8' }).trim();
}
