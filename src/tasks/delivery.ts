// What becomes of the work that `--branch` has delivered: the user may merge it, or delete it.
import { isDeepStrictEqual } from 'node:util';
import { branchOf, repositoriesIn, resolveRef } from '../checkpoints/git/repositories.ts';
import type { History } from '../checkpoints/history.ts';
import type { Entry } from '../checkpoints/trees.ts';
import { SandyError } from '../shared/errors.ts';
import type { Delivery, Tip } from '../store/schemas/checkpoints.ts';
import { hasEntry } from '../store/stored-json.ts';
import { openTwin, type Twin } from './git/receiver.ts';
import { isAncestor } from './git/replay.ts';
import { stateOf } from './task.ts';

/** What a task and `workspace` have in common. A branch that the user has merged with git counts as applied. */
export async function commonBase(task: History, workspace: Entry): Promise<Entry> {
  if (await isCheckedOut(task, workspace))
    throw new SandyError(
      'conflict',
      "The workspace has the task's own delivery checked out, so nothing was changed.",
      'Switch to the branch that is to get the work.',
    );
  const merged = await mergedDelivery(task, workspace);
  return task.store.trees.load(merged?.tree ?? stateOf(task).base);
}

/** Where the work that is not applied yet begins. Unlike `commonBase` it refuses nothing, and needs no workspace. */
export async function appliedBase(task: History): Promise<Entry> {
  const tree = deliveries(task).length > 0 ? await workspaceTree(task) : undefined;
  const merged = tree && (await mergedDelivery(task, tree));
  return task.store.trees.load(merged?.tree ?? stateOf(task).base);
}

/** The task's workspace as it is now. `undefined` if it has been moved or removed. */
export async function workspaceTree(task: History): Promise<Entry | undefined> {
  const workspace = task.sibling(undefined);
  return hasEntry(workspace.place.root) ? (await workspace.snapshot({ alsoHide: task.timeline.hide })).tree : undefined;
}

/** The earlier deliveries stay on record, since the user may have merged one of them, or may still do so. */
export function recordDelivery(task: History, { tree, tips }: Delivery): void {
  const state = stateOf(task);
  const earlier = deliveries(task).filter((it) => !isDeepStrictEqual(it.tips, tips));
  state.delivered = tree;
  state.delivery = { base: state.base, tips, ...(earlier.length > 0 && { earlier }) };
}

/** The newest delivery that the user has merged into a branch of their own. */
export async function mergedDelivery(task: History, workspace: Entry): Promise<Delivery | undefined> {
  for (const delivery of deliveries(task)) if (await isMerged(task, workspace, delivery)) return delivery;
  return undefined;
}

/**
 * The commit that a delivery would be merged into. A `sandy/` branch is only checked out for review, so the branch
 * that the task began on stands in for it.
 */
export async function receivingHead(task: History, { refs, head, repository }: Twin): Promise<string | undefined> {
  if (!isDeliveryBranch(branchOf(refs))) return head;
  const start = await twinAt(task, await task.store.trees.load(stateOf(task).base), repository.workTree);
  const began = start && branchOf(start.refs);
  return began && resolveRef(refs, began);
}

/** The commits of the newest delivery that are still there to be merged. */
export async function unmergedTips(task: History, workspace: Entry): Promise<Tip[]> {
  const [newest] = deliveries(task);
  if (!newest || (await isMerged(task, workspace, newest))) return [];
  return (await isKept(task, workspace, newest)) ? newest.tips.filter(({ isCurrent }) => isCurrent) : [];
}

/** The copy at the newest delivery of which the workspace still has all commits. */
export async function keptDelivery(task: History): Promise<string | undefined> {
  const all = deliveries(task);
  const workspace = all.length > 0 ? await workspaceTree(task) : undefined;
  if (!workspace) return undefined;
  for (const delivery of all) if (await isKept(task, workspace, delivery)) return delivery.tree;
  return undefined;
}

/** Those since the last apply or refresh, newest first. */
function deliveries(task: History): Delivery[] {
  const { base, delivered, delivery } = stateOf(task);
  if (delivery?.base !== base) return [];
  return [...(delivered ? [{ tree: delivered, tips: delivery.tips }] : []), ...(delivery.earlier ?? [])];
}

function isDeliveryBranch(ref: string | undefined): boolean {
  return /^refs\/heads\/sandy[/-]/.test(ref ?? '');
}

/** Whether the workspace is on a `sandy/` branch that contains one of the task's deliveries. */
async function isCheckedOut(task: History, workspace: Entry): Promise<boolean> {
  for (const { workTree, id } of deliveries(task).flatMap(({ tips }) => tips.filter((it) => it.isCurrent))) {
    const twin = await twinAt(task, workspace, workTree);
    if (twin?.head && isDeliveryBranch(branchOf(twin.refs)) && (await isAncestor(twin.shadow.git, id, twin.head)))
      return true;
  }
  return false;
}

async function isMerged(task: History, workspace: Entry, delivery: Delivery): Promise<boolean> {
  const tips = delivery.tips.filter(({ isCurrent }) => isCurrent);
  for (const { workTree, id } of tips) {
    const twin = await twinAt(task, workspace, workTree);
    const head = twin && (await receivingHead(task, twin));
    if (!twin || !head || !(await isAncestor(twin.shadow.git, id, head))) return false;
  }
  return tips.length > 0;
}

async function isKept(task: History, workspace: Entry, { tips }: Delivery): Promise<boolean> {
  for (const { workTree, id } of tips) {
    const shadow = await (await twinAt(task, workspace, workTree))?.shadow.addRefs();
    const holders = await shadow?.git.attempt(['for-each-ref', '--count=1', '--contains', id]);
    if (!holders?.stdout.length) return false;
  }
  return true;
}

async function twinAt(task: History, workspace: Entry, workTree: string): Promise<Twin | undefined> {
  const repositories = await repositoriesIn(task.store, task.sibling(undefined).place, workspace);
  const repository = repositories.find((it) => it.workTree === workTree);
  const twin = repository && (await openTwin(task.store, workspace, repository));
  await twin?.shadow.addObjects();
  return twin;
}
