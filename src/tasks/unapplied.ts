import type { Changes, FileChange } from '../checkpoints/change-types.ts';
import type { History } from '../checkpoints/history.ts';
import { named, summarise } from '../checkpoints/summary.ts';
import { type Entry, isFolderMode, isSame } from '../checkpoints/trees.ts';
import { isOutputName } from '../shared/output-folders.ts';
import { keptDelivery, workspaceTree } from './delivery.ts';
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
  let workspace: Promise<Entry | undefined> | undefined;
  const since = async (id: string): Promise<Changes> => {
    const start = await trees.load(id);
    const { files, commits, refs, uncovered, git, onlyInGit } = await task.changes(start, tree);
    const isWork = (path: string): boolean =>
      !isOutput(trees.at(tree, path)) && !isSame(trees.at(start, path), trees.at(tree, path));
    workspace ??= files.length > 0 ? workspaceTree(task) : undefined;
    const home = await workspace;
    // The user may have taken a file over in a way that leaves no trace of the task, such as a squash merge.
    const isOnlyHere = ({ path }: FileChange): boolean => !home || !isSame(trees.at(home, path), trees.at(tree, path));
    return {
      files: files.filter(isOnlyHere),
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
  const bulky = bulkyDirectories(task, tree);
  const unread = bulky.length > 0 ? [`Ignored, and too large for a checkpoint: ${named(bulky)}`] : [];
  return [...(delivered ? summarise(await since(delivered)) : unapplied), ...left, ...unread];
}

/**
 * Ignored directories that are skipped for their size alone, and so may hold results or data. A checkpoint has only
 * their names, so no base can show that they are unchanged.
 */
function bulkyDirectories({ store }: History, tree: Entry): string[] {
  const isBulky = (name: string, { kind, mode }: Entry): boolean =>
    kind === 'ignored' && isFolderMode(mode) && !isOutputName(name);
  return store.trees.search(tree, /"ignored"/, isBulky).map(([path]) => `${path}/`);
}
