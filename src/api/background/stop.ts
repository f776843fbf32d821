import { existsSync } from 'node:fs';
import type { Context } from '../../host/context.ts';
import { isAlive, pidOf } from '../../host/process-identity.ts';
import { SandyError, unless } from '../../shared/errors.ts';
import { poll } from '../../shared/waiting.ts';
import { makeRoom } from '../../store/reserve.ts';
import { callSupervisor } from '../../supervisor/control/socket.ts';
import { lockWorkspace, type Named } from '../../supervisor/lock.ts';
import { clearLeftovers, hasLostRecord, outlivesSupervisor } from '../../supervisor/recovery/leftovers.ts';
import { runState } from '../../supervisor/run-record.ts';
import { dropStartOptions } from '../../supervisor/start-options.ts';
import { showUnread } from '../../supervisor/unread-log.ts';

const TIMEOUT_MS = 30_000;

/** False when no background sandbox was running. A foreground one is never touched. */
export async function stopBackground(context: Context, sandbox: Named): Promise<boolean> {
  const { holder } = runState(context.home, sandbox.name);
  const owner = holder?.alive ? holder.link?.identity : undefined;
  if (holder?.alive && !(await runsInBackground(context, sandbox))) return false;
  if (owner) await endSupervisor(owner);
  const hadOrphan = await endOrphan(context, sandbox);
  // One whose workspace is gone has ended by itself, and is stopped as far as its operator knows.
  const hadEnded = dropStartOptions(context.home, sandbox.name) && !existsSync(sandbox.path);
  showUnread(context, sandbox.name);
  return owner !== undefined || hadOrphan || hadEnded;
}

/** Whether `stopBackground` would find one. It changes nothing. */
export async function runsInBackground(context: Context, { name }: Named): Promise<boolean> {
  const { holder, record } = runState(context.home, name);
  if (!holder?.alive) return outlivesSupervisor(context, record);
  if (!holder.link) return false;
  return record ? record.plan.daemon : (await callSupervisor(context.home, name, 'describe'))?.background === true;
}

async function endSupervisor(owner: string): Promise<void> {
  unless(['ESRCH'], () => process.kill(pidOf(owner), 'SIGTERM'));
  if (await poll({ timeoutMs: TIMEOUT_MS, everyMs: 25 }, () => !isAlive(owner))) return;
  throw new SandyError(
    'stop_failed',
    `The supervisor (pid ${pidOf(owner)}) did not end in time.`,
    'Kill it, then run sandy --stop again.',
  );
}

async function endOrphan(context: Context, sandbox: Named): Promise<boolean> {
  const { holder, record } = runState(context.home, sandbox.name);
  if (holder?.alive || !(record || hasLostRecord(context.home, sandbox.name))) return false;
  makeRoom(context.home);
  const lock = await lockWorkspace(context, sandbox);
  try {
    const running = await outlivesSupervisor(context, record);
    await clearLeftovers(context, sandbox.name);
    return running;
  } finally {
    lock.release();
  }
}
