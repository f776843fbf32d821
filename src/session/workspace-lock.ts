import type { Context } from '../host/context.ts';
import { lockDir } from '../host/home.ts';
import { type Holder, type Lock, lockHolder, tryLock } from '../host/lock.ts';
import { SandyError } from '../shared/errors.ts';
import type { Workspace } from '../workspace/identity.ts';

export class BusyError extends SandyError {
  /** False when the holder is a bash sandy. */
  readonly joinable: boolean;

  constructor(workspace: Workspace, holder: Holder) {
    super(
      `Another sandy is already running in ${workspace.path} (pid ${holder.pid}).`,
      holder.link
        ? 'Join it with sandy --attach or sandy --shell, or end it first.'
        : 'End it first, or use another copy of the project.',
    );
    this.joinable = holder.link !== undefined;
  }
}

/** A look before any question or build. Only `lockWorkspace` decides. */
export function refuseIfBusy({ home }: Context, workspace: Workspace): void {
  const holder = lockHolder(lockDir(home, workspace.name));
  if (holder?.alive) throw new BusyError(workspace, holder);
}

export async function lockWorkspace({ home }: Context, workspace: Workspace): Promise<Lock> {
  const result = await tryLock(lockDir(home, workspace.name));
  if ('release' in result) return result;
  throw new BusyError(workspace, result);
}
