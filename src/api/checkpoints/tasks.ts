// What can be done with a task's work.
import type { ChangeResult } from '../../checkpoints/change-types.ts';
import type { History, Planned } from '../../checkpoints/history.ts';
import { named } from '../../checkpoints/summary.ts';
import type { Entry } from '../../checkpoints/trees.ts';
import { hostConfig } from '../../config/load.ts';
import { remoteWork } from '../../engines/remote-work.ts';
import type { Context } from '../../host/context.ts';
import { errorMessage, SandyError } from '../../shared/errors.ts';
import { commandFor, identifySandbox, type SandboxIdentity } from '../../store/identity.ts';
import { lockDir } from '../../store/layout.ts';
import { lockHolder } from '../../store/lock.ts';
import { recoverCrashedRun } from '../../supervisor/recovery/index.ts';
import { planApply } from '../../tasks/apply.ts';
import { planBranch } from '../../tasks/branch.ts';
import { planRefresh } from '../../tasks/refresh.ts';
import { hasCopy, stateOf } from '../../tasks/task.ts';
import { unappliedWork } from '../../tasks/unapplied.ts';
import { requireTaskExists } from '../../workspace/identity.ts';
import { erase, planRemoval, requireRemovable } from '../upkeep/erase.ts';
import { openStoredHistory } from './open.ts';
import { synchroniseCopy } from './remote.ts';
import { type Consent, carryOut } from './write.ts';

/** `paths` are relative to the workspace. With none, everything comes. */
export function applyTask(
  context: Context,
  task: SandboxIdentity,
  paths: string[],
  consent: Consent,
): Promise<ChangeResult> {
  return bringHome(context, task, (history, work) => planApply(history, work, paths), consent);
}

export function branchTask(context: Context, task: SandboxIdentity, consent: Consent): Promise<ChangeResult> {
  return bringHome(context, task, planBranch, consent);
}

export async function refreshTask(context: Context, task: SandboxIdentity, consent: Consent): Promise<ChangeResult> {
  await recoverIfStopped(context, task);
  return carryOut(
    context,
    { sandbox: task, operation: { kind: 'refresh' }, targetOf: (it) => it, plan: planRefresh },
    consent,
  );
}

/** `decide` gets the work that would be lost, in words. False when it says no. */
export async function discardTask(
  context: Context,
  task: SandboxIdentity,
  decide: (lost: string[]) => boolean | Promise<boolean>,
  signal?: AbortSignal,
): Promise<boolean> {
  requireTaskExists(context, task);
  await requireRemovable(context, task.id);
  const lost = await workAtRisk(context, task, signal);
  const shown = await openStoredHistory(context, task, treeOfCopy, signal);
  if (!(await decide(lost))) return false;
  // A question can stay open for hours, and the task can run meanwhile.
  if ((await openStoredHistory(context, task, treeOfCopy, signal)) !== shown)
    throw new SandyError(
      'conflict',
      `The task ${task.task} has changed since you were asked, so it was not discarded.`,
      `To see what would be lost now, run ${commandFor(task)} --discard again.`,
    );
  await erase(context, planRemoval(context, task.id));
  return true;
}

async function treeOfCopy(task: History): Promise<string | undefined> {
  return hasCopy(task) && task.timeline.task ? (await task.snapshot()).tree.id : undefined;
}

export const NOTHING_AT_RISK = 'No work would be lost, unless it lies in an ignored build or package directory.';

/** In words. A task whose cluster is gone for good can still be discarded, once the operator has agreed. */
export async function workAtRisk(context: Context, task: SandboxIdentity, signal?: AbortSignal): Promise<string[]> {
  const failure = await synchroniseCopy(context, task, signal).catch(errorMessage);
  signal?.throwIfAborted();
  const { unfetched = [], isAhead } = remoteWork(context, task.id) ?? {};
  const isUnasked = isAhead && !hostConfig(context).SANDY_KUBERNETES_FETCH;
  return [
    ...(await openStoredHistory(context, task, unappliedWork, signal)),
    ...(unfetched.length > 0 ? [`Only in the cluster: ${named(unfetched)}`] : []),
    ...(failure ? [failure] : []),
    ...(isUnasked ? ['Whatever it has done in the cluster since the last fetch'] : []),
  ];
}

async function bringHome(
  context: Context,
  task: SandboxIdentity,
  planner: (task: History, work: Entry) => Promise<Planned>,
  consent: Consent,
): Promise<ChangeResult> {
  requireTaskExists(context, task);
  await recoverIfStopped(context, identifySandbox(task.workspace));
  // The copy is read once, so that an agent which is still at work cannot swap what the operator has agreed to.
  let work: string | undefined;
  const plan = async (history: History): Promise<Planned> => {
    stateOf(history);
    work ??= (await history.snapshot()).tree.id;
    return planner(history, await history.store.trees.load(work));
  };
  const operation = { kind: 'apply' as const, task: task.task };
  return carryOut(context, { sandbox: task, operation, targetOf: (it) => it.sibling(undefined), plan }, consent);
}

/** Otherwise what is written now would later pass for the work of the run that crashed. */
async function recoverIfStopped(context: Context, sandbox: SandboxIdentity): Promise<void> {
  if (!lockHolder(lockDir(context.home, sandbox.id))?.alive) await recoverCrashedRun(context, sandbox);
}
