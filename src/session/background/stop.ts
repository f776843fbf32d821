import type { Context } from '../../host/context.ts';
import { isAlive, pidOf } from '../../host/process-identity.ts';
import { SandyError, unless } from '../../shared/errors.ts';
import { poll } from '../../shared/waiting.ts';
import { clearLeftovers, outlivesSupervisor } from '../leftovers.ts';
import { runState } from '../run-record.ts';
import { lockWorkspace, type Named } from '../workspace-lock.ts';
import { dropIntent } from './intent.ts';
import { showUnread } from './journal.ts';

const TIMEOUT_MS = 30_000;

/** False when no background sandbox was running. A foreground one is never touched. */
export async function stopBackground(context: Context, sandbox: Named): Promise<boolean> {
  const { holder, record } = runState(context.home, sandbox.name);
  const owner = holder?.alive ? holder.link?.identity : undefined;
  if (holder?.alive && !(owner && record?.plan.daemon)) return false;
  if (owner) await endSupervisor(owner);
  const hadOrphan = await endOrphan(context, sandbox);
  dropIntent(context.home, sandbox.name);
  showUnread(context, sandbox.name);
  return owner !== undefined || hadOrphan;
}

/** Whether `stopBackground` would find one. It changes nothing. */
export async function runsInBackground(context: Context, { name }: Named): Promise<boolean> {
  const { holder, record } = runState(context.home, name);
  return holder?.alive ? Boolean(holder.link && record?.plan.daemon) : outlivesSupervisor(context, record);
}

async function endSupervisor(owner: string): Promise<void> {
  unless(['ESRCH'], () => process.kill(pidOf(owner), 'SIGTERM'));
  if (await poll({ timeoutMs: TIMEOUT_MS, everyMs: 25 }, () => !isAlive(owner))) return;
  throw new SandyError(
    `The supervisor (pid ${pidOf(owner)}) did not end in time.`,
    'Kill it, then run sandy --stop again.',
  );
}

async function endOrphan(context: Context, sandbox: Named): Promise<boolean> {
  const { holder, record } = runState(context.home, sandbox.name);
  if (!record || holder?.alive) return false;
  const lock = await lockWorkspace(context, sandbox);
  try {
    const running = await outlivesSupervisor(context, record);
    await clearLeftovers(context, sandbox.name);
    return running;
  } finally {
    lock.release();
  }
}
