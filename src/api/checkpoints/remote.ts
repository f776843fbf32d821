// The host's copy of a task in a cluster is a mirror, which is brought up to date before it is read.
import { hostConfig } from '../../config/load.ts';
import { fetchRemoteWork, remoteWork } from '../../engines/remote-work.ts';
import type { Context } from '../../host/context.ts';
import type { SandboxIdentity } from '../../store/identity.ts';
import { lockDir } from '../../store/layout.ts';
import { tryLock } from '../../store/lock.ts';
import { openFeed } from '../../supervisor/control/subscription.ts';
import { readRunRecord } from '../../supervisor/run-record.ts';
import { askUntilAnswered } from '../join.ts';

/** A supervisor that is ending may be fetching much, or waiting for a pod to do so. */
const PATIENCE_MS = 600_000;

/** Both ways, so it also sends what an undo or a refresh has written to a running pod. */
export async function synchroniseCopy(
  context: Context,
  sandbox: SandboxIdentity,
  signal: AbortSignal = new AbortController().signal,
): Promise<void> {
  const { home } = context;
  const { id } = sandbox;
  const throughSupervisor = async (): Promise<true | undefined> => {
    for await (const done of (await openFeed(home, id, 'synchronise', {}, signal)) ?? []) return done;
    return undefined;
  };
  while (remoteWork(context, id)?.isAhead) {
    if (!hostConfig(context).SANDY_KUBERNETES_FETCH)
      return context.log.warn('SANDY_KUBERNETES_FETCH is off, so the cluster may have newer work than this.');
    if (await askUntilAnswered(context, sandbox, signal, throughSupervisor, PATIENCE_MS)) return;
    const lock = await tryLock(lockDir(home, id));
    if ('release' in lock)
      return fetchRemoteWork(context, id, { keepsAgent: readRunRecord(home, id)?.hasPanes, signal }).finally(
        lock.release,
      );
  }
}
