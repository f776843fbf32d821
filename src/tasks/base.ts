import { repositoriesIn } from '../checkpoints/git/repositories.ts';
import type { History } from '../checkpoints/history.ts';
import type { Entry } from '../checkpoints/trees.ts';
import { openTwin } from './git/receiver.ts';
import { isAncestor } from './git/replay.ts';
import { stateOf } from './task.ts';

/** What a task and `workspace` have in common. A branch that the user has merged with git counts as applied. */
export async function commonBase(task: History, workspace: Entry): Promise<Entry> {
  const { store } = task;
  const { base, delivered, delivery } = stateOf(task);
  if (!delivered || delivery?.base !== base || delivery.tips.length === 0) return store.trees.load(base);
  const repositories = await repositoriesIn(store, task.sibling(undefined).place, workspace);
  for (const { workTree, id } of delivery.tips) {
    const repository = repositories.find((it) => it.workTree === workTree);
    const twin = repository && (await openTwin(store, workspace, repository));
    if (!twin?.head || !(await isAncestor((await twin.shadow.addObjects()).git, id, twin.head)))
      return store.trees.load(base);
  }
  return store.trees.load(delivered);
}
