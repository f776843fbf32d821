import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { uptime } from 'node:os';
import { errorCode, unless } from '../shared/errors.ts';
import { PLATFORM } from '../shared/platform.ts';

/** A pid with the process's start time, as `pid@start`. Unlike a bare pid, it is never reused. */
export type ProcessIdentity = string;

const TICKS_PER_SECOND = 100;

let knownBoot: string | undefined;

export function identify(pid: number): ProcessIdentity | undefined {
  const birth = birthOf(pid);
  return birth && `${pid}@${birth.mark}`;
}

export function pidOf(identity: ProcessIdentity): number {
  return Number.parseInt(identity, 10);
}

export function isAlive(identity: ProcessIdentity): boolean {
  return identify(pidOf(identity)) === identity;
}

/** `isAlive` for callers that poll, so it never runs `ps`. With no `identity` or no /proc, a reused pid passes. */
export function seemsAlive(pid: number, identity?: ProcessIdentity): boolean {
  if (PLATFORM.hasProcfs) return identity === undefined ? birthOf(pid) !== undefined : isAlive(identity);
  return pid > 0 && unless(['ESRCH', 'EPERM'], () => process.kill(pid, 0)) === true;
}

/**
 * Whether the process with this pid is alive and had started by `timeMs`. It detects a reused pid in a record that
 * holds nothing else.
 */
export function ranAt(pid: number, timeMs: number): boolean {
  const birth = birthOf(pid);
  return birth !== undefined && birth.timeMs <= timeMs + 2000;
}

/** `undefined` where the kernel publishes none. */
export function bootId(): string | undefined {
  return unless(['ENOENT'], () => readFileSync('/proc/sys/kernel/random/boot_id', 'latin1').trim());
}

/** Like `bootId`, but it also answers on macOS, where it has to run a program once. */
export function bootSessionId(): string {
  const sysctl = (): string =>
    execFileSync('/usr/sbin/sysctl', ['-n', 'kern.bootsessionuuid'], { encoding: 'utf8', env: {} });
  knownBoot ??= bootId() ?? sysctl().trim();
  return knownBoot;
}

function birthOf(pid: number): { mark: string; timeMs: number } | undefined {
  if (!Number.isInteger(pid) || pid < 1) return undefined;
  return PLATFORM.hasProcfs ? linuxBirth(pid) : psBirth(pid);
}

function linuxBirth(pid: number): ReturnType<typeof birthOf> {
  const stat = unless(['ENOENT', 'ESRCH'], () => readFileSync(`/proc/${pid}/stat`, 'latin1'));
  const fields = stat?.slice(stat.lastIndexOf(')') + 2).split(' ');
  if (!fields || fields[0] === 'Z' || fields[0] === 'X') return undefined;
  const ticks = Number(fields[19]);
  return { mark: `${bootId()}+${ticks}`, timeMs: Date.now() - (uptime() - ticks / TICKS_PER_SECOND) * 1000 };
}

function psBirth(pid: number): ReturnType<typeof birthOf> {
  try {
    const options = { encoding: 'utf8', stdio: 'pipe', cwd: '/', env: { LC_ALL: 'C', TZ: 'UTC' } } as const;
    const [state, ...started] = execFileSync('/bin/ps', ['-o', 'state=,lstart=', '-p', String(pid)], options)
      .trim()
      .split(/\s+/);
    const timeMs = Date.parse(`${started.join(' ')} UTC`);
    return state?.startsWith('Z') ? undefined : { mark: String(timeMs), timeMs };
  } catch (error) {
    // ps exits 1 for an unknown pid. A system error must not pass for a dead process.
    if (errorCode(error)) throw error;
    return undefined;
  }
}
