// Why a command ended badly, where the cause lies outside the command.
import type { Engine, RunningSandbox } from '../../engines/types.ts';
import type { Context } from '../../host/context.ts';
import type { Plan } from '../../plan/types.ts';
import { SandyError } from '../../shared/errors.ts';
import { runtimeKind } from '../../shared/oci-runtime.ts';
import { within } from '../../shared/waiting.ts';
import { fullDisk, isNearlyFull } from '../../store/reserve.ts';
import { OUT_OF_MEMORY } from './limits.ts';

export function wasKilled(status: number | undefined): boolean {
  return status === undefined || status === 137;
}

/** The cause and its fix. The engine is asked only when something was `killed`, since that takes time. */
export async function diagnose(
  { plan, engine, sandbox }: { plan: Plan; engine: Engine; sandbox: RunningSandbox | undefined },
  killed: boolean,
  limitsMet: string[],
): Promise<string | undefined> {
  const full = [plan.workspace.path, plan.sandboxDir].find(isNearlyFull);
  if (full) {
    const { message, fix } = fullDisk(full);
    return `${message} ${fix}`;
  }
  if (limitsMet.length > 0) return limitsMet.join('\n');
  if (!killed || !sandbox) return undefined;
  if (sandbox.causeOfEnd) return sandbox.causeOfEnd();
  if (await sandbox.ranOutOfMemory()) return OUT_OF_MEMORY;
  // An engine that is shutting down stops its sandboxes first.
  const ending = await within(1000, sandbox.ended);
  const failure = await engine.probe();
  if (failure) return `The engine ${engine.name} has gone away. ${failure.fix}`;
  // gVisor shows no count of OOM kills, and not every engine keeps an event of one.
  return ending && ending.status !== 0 && runtimeKind(plan.runtime) === 'gvisor'
    ? 'gVisor has ended, as it does when the sandbox runs out of memory. Raise SANDY_MEM, unless the container was killed by hand.'
    : undefined;
}

/** Returns a command's status, after warning of any outside cause of its failure. With no status at all, throws. */
export async function explainEnding(
  { log }: Context,
  status: number | undefined,
  diagnose: () => Promise<string | undefined>,
): Promise<number> {
  const cause = status === 0 ? undefined : await diagnose();
  if (status === undefined) {
    throw new SandyError(
      'sandbox_ended',
      'The sandbox, or its link, ended before the command did.',
      cause ?? 'Run it again.',
    );
  }
  if (cause) log.warn(cause);
  return status;
}
