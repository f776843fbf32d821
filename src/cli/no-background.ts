// What `--stop` and `--attach` say when they find no background sandbox.
import type { Context } from '../host/context.ts';
import { SandyError } from '../shared/errors.ts';
import { commandFor, placeOf, type SandboxIdentity } from '../store/identity.ts';
import { runState } from '../supervisor/run-record.ts';

export const NOT_RUNNING = 4;

/** `fix` is for when nothing runs there at all. */
export function noBackgroundSandbox({ home }: Context, sandbox: SandboxIdentity, fix: string): SandyError {
  const { holder, record } = runState(home, sandbox.id);
  return new SandyError(
    'not_running',
    `No background sandbox runs in ${placeOf(sandbox)}.`,
    holder?.alive && record && !record.plan.daemon
      ? `One runs in the foreground (pid ${holder.pid}). End it where it was started, or open a shell in it with ${commandFor(sandbox)} --shell.`
      : fix,
    NOT_RUNNING,
  );
}
