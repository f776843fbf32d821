import type { Context } from '../host/context.ts';
import { SandyError } from '../shared/errors.ts';
import { commandFor, placeOf, type SandboxIdentity } from '../store/identity.ts';
import { lockDir } from '../store/layout.ts';
import { type Holder, type Lock, tryLock } from '../store/lock.ts';
import { readRunRecord } from './run-record.ts';

export class BusyError extends SandyError {
  /** False when the holder is a bash sandy. */
  readonly joinable: boolean;

  constructor({ home }: Context, sandbox: SandboxIdentity, holder: Holder) {
    const command = commandFor(sandbox);
    const ways = readRunRecord(home, sandbox.id)?.plan.daemon
      ? `It runs in the background: use ${command} --attach, or end it with ${command} --stop.`
      : `Open a shell in it with ${command} --shell, or end it first. For a second agent on a copy: sandy --task NAME`;
    super(
      'sandbox_busy',
      `Another sandy is already running in ${placeOf(sandbox)} (pid ${holder.pid}).`,
      holder.link ? ways : 'It is a bash sandy, so use that program to reach or end it.',
    );
    this.joinable = holder.link !== undefined;
  }
}

export async function lockSandbox(context: Context, sandbox: SandboxIdentity): Promise<Lock> {
  const result = await tryLock(lockDir(context.home, sandbox.id));
  if ('release' in result) return result;
  throw new BusyError(context, sandbox, result);
}
