import { existsSync } from 'node:fs';
import { hostConfig } from '../config/load.ts';
import type { Context } from '../host/context.ts';
import { hasIdentity, storedBaseline } from '../protection/watch/baseline.ts';
import { SandyError } from '../shared/errors.ts';
import { namesIn } from '../shared/files.ts';
import { lockDir, runDir, runsDir } from '../store/layout.ts';
import { type Holder, type Lock, lockHolder, tryLock } from '../store/lock.ts';
import { clearLeftovers, outlivesSupervisor } from './recovery/leftovers.ts';
import { readRunRecord, runState } from './run-record.ts';
import { showUnread } from './unread-log.ts';

/** A sandbox, and what to call it in a message. */
export interface Named {
  name: string;
  path: string;
}

export class BusyError extends SandyError {
  /** False when the holder is a bash sandy. */
  readonly joinable: boolean;

  constructor({ home }: Context, { name, path }: Named, holder: Holder) {
    const ways = readRunRecord(home, name)?.plan.daemon
      ? 'It runs in the background: use sandy --attach, or end it with sandy --stop.'
      : 'Open a shell in it with sandy --shell, or end it first.';
    super(
      'sandbox_busy',
      `Another sandy is already running in ${path} (pid ${holder.pid}).`,
      holder.link ? ways : 'It is a bash sandy, so use that program to reach or end it.',
    );
    this.joinable = holder.link !== undefined;
  }
}

export async function lockWorkspace(context: Context, sandbox: Named): Promise<Lock> {
  const result = await tryLock(lockDir(context.home, sandbox.name));
  if ('release' in result) return result;
  throw new BusyError(context, sandbox, result);
}

/**
 * Comes before a launch looks at the workspace, so that nothing from a crashed run passes for the operator's own.
 * It is only a look at the lock: `lockWorkspace` decides.
 */
export async function recoverCrashedRun(context: Context, sandbox: Named): Promise<void> {
  const { holder, record } = runState(context.home, sandbox.name);
  if (holder?.alive) throw new BusyError(context, sandbox, holder);
  showUnread(context, sandbox.name);
  await clearUnderOldNames(context, sandbox);
  if (!existsSync(runDir(context.home, sandbox.name))) return;
  const leaving = !['auto', record?.engine].includes(hostConfig(context).SANDY_ENGINE);
  const lock = await lockWorkspace(context, sandbox);
  try {
    const current = readRunRecord(context.home, sandbox.name);
    if (current?.plan.daemon && !leaving && (await outlivesSupervisor(context, current))) {
      throw new SandyError(
        'sandbox_busy',
        `A background sandbox is still running in ${sandbox.path}, with no supervisor and so no network.`,
        'Give it a new one with sandy --attach or sandy --start, or end it with sandy --stop.',
      );
    }
    await clearLeftovers(context, sandbox.name, { leaving, here: sandbox.path });
  } finally {
    lock.release();
  }
}

/** A workspace that was moved after a crash has a new sandbox, and still holds what the old one's agent left. */
async function clearUnderOldNames(context: Context, { name, path }: Named): Promise<void> {
  const { home } = context;
  for (const other of namesIn(runsDir(home)).filter((it) => it !== name && !lockHolder(lockDir(home, it))?.alive)) {
    const oldPath = readRunRecord(home, other)?.plan.workspace.path;
    if (!oldPath || !hasIdentity(path, storedBaseline(runDir(home, other))?.roots?.[oldPath])) continue;
    const lock = await lockWorkspace(context, { name: other, path: oldPath });
    await clearLeftovers(context, other, { here: path }).finally(() => lock.release());
  }
}
