// What becomes of the work that `--branch` has delivered: the user may merge it, or delete it.
import { isDeepStrictEqual } from 'node:util';
import { branchOf, repositoriesIn } from '../checkpoints/git/repositories.ts';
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
  const taken = await takenDelivery(task, workspace);
  if (taken?.isCheckedOut)
    throw new SandyError(
      'conflict',
      "The workspace has the task's own delivery checked out, so nothing was changed.",
      'Switch to the branch that is to get the work.',
    );
  return task.store.trees.load(taken?.tree ?? stateOf(task).base);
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
  const taken = await takenDelivery(task, workspace);
  return taken?.isCheckedOut ? undefined : taken;
}

/** The commits of the newest delivery that are still there to be merged. */
export async function unmergedTips(task: History, workspace: Entry): Promise<Tip[]> {
  const [newest] = deliveries(task);
  if (!newest || (await deliveryStatus(task, workspace, newest)) === 'merged') return [];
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

/** The newest delivery that the workspace's `HEAD` contains. */
async function takenDelivery(
  task: History,
  workspace: Entry,
): Promise<(Delivery & { isCheckedOut: boolean }) | undefined> {
  for (const delivery of deliveries(task)) {
    const status = await deliveryStatus(task, workspace, delivery);
    if (status !== 'not merged') return { ...delivery, isCheckedOut: status === 'checked out' };
  }
  return undefined;
}

async function deliveryStatus(
  task: History,
  workspace: Entry,
  delivery: Delivery,
): Promise<'merged' | 'checked out' | 'not merged'> {
  const tips = delivery.tips.filter(({ isCurrent }) => isCurrent);
  if (tips.length === 0) return 'not merged';
  for (const { workTree, id } of tips) {
    const twin = await twinAt(task, workspace, workTree);
    if (!twin?.head || !(await isAncestor(twin.shadow.git, id, twin.head))) return 'not merged';
    if (/^refs\/heads\/sandy[/-]/.test(branchOf(twin.refs) ?? '')) return 'checked out';
  }
  return 'merged';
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
