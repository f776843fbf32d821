import { existsSync } from 'node:fs';
import { hostConfig } from '../../config/load.ts';
import type { Context } from '../../host/context.ts';
import { hasIdentity, storedBaseline } from '../../protection/watch/baseline.ts';
import { SandyError } from '../../shared/errors.ts';
import { namesIn } from '../../shared/files.ts';
import { poll } from '../../shared/waiting.ts';
import { commandFor, placeOf, type SandboxIdentity } from '../../store/identity.ts';
import { lockDir, runDir, runsDir } from '../../store/layout.ts';
import { lockHolder } from '../../store/lock.ts';
import { controlSocket } from '../control/client.ts';
import { BusyError, lockSandbox } from '../lock.ts';
import { readRunRecord, runState, startingEngine } from '../run-record.ts';
import { showUnread } from '../unread-log.ts';
import { clearLeftovers, outlivesSupervisor } from './leftovers.ts';

const SHUTDOWN_MS = 30_000;

/** A shutdown can go on for seconds after its window has closed, and by then the user may have typed the next command. */
export async function awaitShutdown(context: Context, sandbox: SandboxIdentity): Promise<void> {
  await poll({ timeoutMs: SHUTDOWN_MS, everyMs: 25 }, () => !mayBeShuttingDown(context, sandbox));
}

/** A run that has begun has a control socket, except for a moment at its start and while it shuts down. */
function mayBeShuttingDown({ home }: Context, { id }: SandboxIdentity): boolean {
  if (existsSync(controlSocket(home, id))) return false;
  const { holder, record } = runState(home, id);
  return Boolean(holder?.alive && holder.link && record && !startingEngine(home, id));
}

/**
 * Comes before a launch looks at the workspace, so that nothing from a crashed run passes for the operator's own.
 * Throws if the sandbox is in use. Another launch can still come first: only `lockSandbox` settles that.
 */
export async function recoverCrashedRun(context: Context, sandbox: SandboxIdentity): Promise<void> {
  await awaitShutdown(context, sandbox);
  const { holder, record } = runState(context.home, sandbox.id);
  if (holder?.alive) throw new BusyError(context, sandbox, holder);
  showUnread(context, sandbox.id);
  await clearUnderOldIds(context, sandbox);
  if (!existsSync(runDir(context.home, sandbox.id))) return;
  const leaving = !['auto', record?.engine].includes(hostConfig(context).SANDY_ENGINE);
  const lock = await lockSandbox(context, sandbox);
  try {
    const current = readRunRecord(context.home, sandbox.id);
    if (current?.plan.daemon && !leaving && (await outlivesSupervisor(context, current))) {
      const command = commandFor(sandbox);
      throw new SandyError(
        'sandbox_busy',
        `A background sandbox is still running in ${placeOf(sandbox)}, with no supervisor and so no network.`,
        `Give it a new one with ${command} --attach or ${command} --start, or end it with ${command} --stop.`,
      );
    }
    await clearLeftovers(context, sandbox.id, { leaving, here: sandbox.workspace });
  } finally {
    lock.release();
  }
}

/** A workspace that was moved after a crash has a new sandbox, and still holds what the old one's agent left. */
async function clearUnderOldIds(context: Context, { id, workspace }: SandboxIdentity): Promise<void> {
  const { home } = context;
  for (const other of namesIn(runsDir(home)).filter((it) => it !== id && !lockHolder(lockDir(home, it))?.alive)) {
    const old = readRunRecord(home, other)?.plan.sandbox;
    if (!old || !hasIdentity(workspace, storedBaseline(runDir(home, other))?.roots?.[old.workspace])) continue;
    const lock = await lockSandbox(context, old);
    await clearLeftovers(context, other, { here: workspace }).finally(() => lock.release());
  }
}
