import type { ChangeResult } from '../../checkpoints/change-types.ts';
import type { History } from '../../checkpoints/history.ts';
import { planUndo, type UndoRequest } from '../../checkpoints/undo.ts';
import type { Context } from '../../host/context.ts';
import { mostUrgent } from '../../shared/activity.ts';
import { SandyError } from '../../shared/errors.ts';
import { commandFor, placeOf, type SandboxIdentity } from '../../store/identity.ts';
import { lockDir } from '../../store/layout.ts';
import { lockHolder } from '../../store/lock.ts';
import { callSupervisor } from '../../supervisor/control/client.ts';
import { awaitShutdown, recoverCrashedRun } from '../../supervisor/recovery/index.ts';
import { stateOf } from '../../tasks/task.ts';
import { type Consent, carryOut } from './write.ts';

export async function undo(
  context: Context,
  sandbox: SandboxIdentity,
  request: UndoRequest,
  consent: Consent,
): Promise<ChangeResult> {
  if (request.turn && request.from !== undefined)
    throw new SandyError('invalid_argument', 'An undo starts from a turn or from a checkpoint.', 'Give one of them.');
  await awaitShutdown(context, sandbox);
  const isLive = lockHolder(lockDir(context.home, sandbox.id))?.alive === true;
  await (isLive ? requireIdle(context, sandbox) : recoverCrashedRun(context, sandbox));
  const { confirm } = consent;
  // A person may take long to answer, and a handoff can start a turn meanwhile.
  const confirmWhileIdle: Consent['confirm'] =
    confirm &&
    (async (plan) => {
      const answer = await confirm(plan);
      if (answer === true && isLive) await requireIdle(context, sandbox);
      return answer;
    });
  const targetOf = (history: History): History => {
    if (history.isLive && !isLive) throw stillRunning(sandbox);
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
    { ...consent, confirm: confirmWhileIdle },
  );
}

/** The sandbox's word is enough, since it only spares the agent a surprise. The writes are safe under a live agent. */
async function requireIdle({ home }: Context, sandbox: SandboxIdentity): Promise<void> {
  const reply = await callSupervisor(home, sandbox.id, 'activity', { settled: true }).catch(() => undefined);
  if (mostUrgent(reply?.agents ?? [])?.activity !== 'idle') throw stillRunning(sandbox);
}

function stillRunning(sandbox: SandboxIdentity): SandyError {
  const command = commandFor(sandbox);
  return new SandyError(
    'sandbox_busy',
    `An agent can still write in ${placeOf(sandbox)}, so nothing was undone.`,
    `Wait until it is idle, or end it: leave the agent, or run ${command} --stop. ${command} --diff shows what it has done so far.`,
  );
}
