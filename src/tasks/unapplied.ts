import type { Changes } from '../checkpoints/change-types.ts';
import type { History } from '../checkpoints/history.ts';
import { named, summarise } from '../checkpoints/summary.ts';
import { isSame } from '../checkpoints/trees.ts';
import { keptDelivery } from './delivery.ts';
import { isOutput } from './files.ts';
import { hasCopy } from './task.ts';

/** In words: the work that only the task has. Empty when discarding it would lose nothing. */
export async function unappliedWork(task: History): Promise<string[]> {
  const { store, timeline } = task;
  const { trees } = store;
  if (!hasCopy(task)) return [];
  if (!timeline.task) return ['All that it has done, since the record of its start is gone'];
  const { base, leftBehind } = timeline.task;
  const { tree } = await task.snapshot();
  const since = async (id: string): Promise<Changes> => {
    const start = await trees.load(id);
    const { files, commits, refs, uncovered, git, onlyInGit } = await task.changes(start, tree);
    const isWork = (path: string): boolean =>
      !isOutput(trees.at(tree, path)) && !isSame(trees.at(start, path), trees.at(tree, path));
    return {
      files,
      commits,
      droppedCommits: [],
      refs: refs.filter(({ ref, to }) => ref === 'refs/stash' && to),
      git: git.filter((path) => path.endsWith('.git')),
      onlyInGit,
      uncovered: uncovered.filter(isWork),
    };
  };
  const unapplied = summarise(await since(base));
  const delivered = unapplied.length > 0 ? await keptDelivery(task) : undefined;
  const left = leftBehind.length > 0 ? [`Left by an apply or a branch: ${named(leftBehind)}`] : [];
  return [...(delivered ? summarise(await since(delivered)) : unapplied), ...left];
}
