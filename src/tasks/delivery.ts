// What becomes of the work that `--branch` has delivered: the user may merge it, or delete it.
import { branchOf, repositoriesIn } from '../checkpoints/git/repositories.ts';
import type { History } from '../checkpoints/history.ts';
import type { Entry } from '../checkpoints/trees.ts';
import { SandyError } from '../shared/errors.ts';
import { hasEntry } from '../store/stored-json.ts';
import { openTwin, type Twin } from './git/receiver.ts';
import { isAncestor } from './git/replay.ts';
import { stateOf } from './task.ts';

/** What a task and `workspace` have in common. A branch that the user has merged with git counts as applied. */
export async function commonBase(task: History, workspace: Entry): Promise<Entry> {
  const { base, delivered } = stateOf(task);
  const status = await deliveryStatus(task, workspace);
  if (status === 'checked out')
    throw new SandyError(
      'conflict',
      "The workspace has the task's own delivery checked out, so nothing was changed.",
      'Switch to the branch that is to get the work.',
    );
  return task.store.trees.load(status === 'merged' && delivered ? delivered : base);
}

/** Where the work that is not applied yet begins. Unlike `commonBase` it refuses nothing, and needs no workspace. */
export async function appliedBase(task: History): Promise<Entry> {
  const { base, delivered, delivery } = stateOf(task);
  if (!delivered || delivery?.base !== base) return task.store.trees.load(base);
  const tree = await workspaceTree(task);
  return task.store.trees.load(tree && (await deliveryStatus(task, tree)) === 'merged' ? delivered : base);
}

/** The task's workspace as it is now. `undefined` if it has been moved or removed. */
export async function workspaceTree(task: History): Promise<Entry | undefined> {
  const workspace = task.sibling(undefined);
  return hasEntry(workspace.place.root) ? (await workspace.snapshot({ alsoHide: task.timeline.hide })).tree : undefined;
}

async function deliveryStatus(task: History, workspace: Entry): Promise<'merged' | 'checked out' | 'not merged'> {
  const { base, delivered, delivery } = stateOf(task);
  const tips = delivery?.base === base ? delivery.tips.filter(({ isCurrent }) => isCurrent) : [];
  if (!delivered || tips.length === 0) return 'not merged';
  for (const { workTree, id } of tips) {
    const twin = await twinAt(task, workspace, workTree);
    if (!twin?.head || !(await isAncestor(twin.shadow.git, id, twin.head))) return 'not merged';
    if (/^refs\/heads\/sandy[/-]/.test(branchOf(twin.refs) ?? '')) return 'checked out';
  }
  return 'merged';
}

/** The copy as it was delivered, if the workspace still has all those commits. */
export async function keptDelivery(task: History): Promise<string | undefined> {
  const { base, delivered, delivery } = stateOf(task);
  if (!delivered || delivery?.base !== base) return undefined;
  const tree = await workspaceTree(task);
  if (!tree) return undefined;
  for (const { workTree, id } of delivery.tips) {
    const shadow = await (await twinAt(task, tree, workTree))?.shadow.addRefs();
    const holders = await shadow?.git.attempt(['for-each-ref', '--count=1', '--contains', id]);
    if (!holders?.stdout.length) return undefined;
  }
  return delivered;
}

async function twinAt(task: History, workspace: Entry, workTree: string): Promise<Twin | undefined> {
  const repositories = await repositoriesIn(task.store, task.sibling(undefined).place, workspace);
  const repository = repositories.find((it) => it.workTree === workTree);
  const twin = repository && (await openTwin(task.store, workspace, repository));
  await twin?.shadow.addObjects();
  return twin;
}
