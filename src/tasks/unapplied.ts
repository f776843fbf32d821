import { constants } from 'node:fs';
import type { Changes } from '../checkpoints/change-types.ts';
import type { History } from '../checkpoints/history.ts';
import { named, summarise } from '../checkpoints/summary.ts';
import { isSame } from '../checkpoints/trees.ts';
import { hasCopy } from './task.ts';

/** In words: the work that only the task has. Empty when discarding it would lose nothing. */
export async function unappliedWork(task: History): Promise<string[]> {
  const { store, timeline } = task;
  const { trees } = store;
  if (!hasCopy(task)) return [];
  if (!timeline.task) return ['All that it has done, since the record of its start is gone'];
  const { base, delivered, delivery, leftBehind } = timeline.task;
  const { tree } = await task.snapshot();
  const since = async (id: string): Promise<Changes> => {
    const start = await trees.load(id);
    const { files, commits, refs, uncovered, git, onlyInGit } = await task.changes(start, tree);
    const isWork = (path: string): boolean => {
      const entry = trees.at(tree, path);
      const isOutput =
        !entry ||
        entry.kind === 'dependencies' ||
        (entry.kind === 'ignored' && (entry.mode & constants.S_IFMT) === constants.S_IFDIR);
      return !isOutput && !isSame(trees.at(start, path), entry);
    };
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
  const undelivered =
    delivered !== undefined && delivery?.base === base ? summarise(await since(delivered)) : unapplied;
  const left = leftBehind.length > 0 ? [`Left by an apply or a branch: ${named(leftBehind)}`] : [];
  return [...(unapplied.length > 0 ? undelivered : []), ...left];
}
