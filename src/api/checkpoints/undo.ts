import type { ChangeResult } from '../../checkpoints/change-types.ts';
import type { History } from '../../checkpoints/history.ts';
import { planUndo, type UndoRequest } from '../../checkpoints/undo.ts';
import type { Context } from '../../host/context.ts';
import { SandyError } from '../../shared/errors.ts';
import { commandFor, placeOf, type SandboxIdentity } from '../../store/identity.ts';
import { lockDir } from '../../store/layout.ts';
import { lockHolder } from '../../store/lock.ts';
import { recoverCrashedRun } from '../../supervisor/recovery/index.ts';
import { stateOf } from '../../tasks/task.ts';
import { type Consent, carryOut } from './write.ts';

export async function undo(
  context: Context,
  sandbox: SandboxIdentity,
  request: UndoRequest,
  consent: Consent,
): Promise<ChangeResult> {
  if (lockHolder(lockDir(context.home, sandbox.id))?.alive) throw stillRunning(sandbox);
  await recoverCrashedRun(context, sandbox);
  const targetOf = (history: History): History => {
    if (history.isLive) throw stillRunning(sandbox);
    if (sandbox.task !== undefined) stateOf(history);
    const { timeline } = history;
    const { unfinished } = timeline;
    // A write that cannot be finished can still be taken back, as far as it got.
    if (
      unfinished &&
      (unfinished.kind !== 'undo' || (request.from !== undefined && request.from === unfinished.from))
    ) {
      timeline.operations.push({ ...unfinished, bases: [] });
      timeline.unfinished = undefined;
    }
    return history;
  };
  return carryOut(
    context,
    { sandbox, operation: { kind: 'undo' }, targetOf, plan: (it) => planUndo(it, request) },
    consent,
  );
}

function stillRunning(sandbox: SandboxIdentity): SandyError {
  const command = commandFor(sandbox);
  return new SandyError(
    'sandbox_busy',
    `An agent can still write in ${placeOf(sandbox)}, so nothing was undone.`,
    `End it first: leave the agent, or run ${command} --stop. ${command} --diff shows what it has done so far.`,
  );
}
