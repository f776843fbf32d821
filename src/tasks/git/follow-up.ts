// A branch that follows work which the workspace has taken already. git merges from the last commit that both sides
// have, so unless that commit holds the earlier work, a merge conflicts with it or keeps what the task has removed since.
import type { Git } from '../../checkpoints/git/program.ts';
import { diffTrees } from '../../checkpoints/git/records.ts';
import { newNames } from '../../checkpoints/renames.ts';
import type { CheckpointStore } from '../../checkpoints/store.ts';
import { below, type Entry, isSame } from '../../checkpoints/trees.ts';
import type { Twin } from './receiver.ts';
import { isAncestor, treeOf } from './replay.ts';
import { mergeOnAnyGit, withSpareIndex } from './tree-merge.ts';

/** A file that a merge of the branch may get wrong. */
export interface Doubt {
  /** Its old and its new path, if the task has renamed it. */
  names: string[];
  /** git would report a conflict, so the user will look at it. */
  conflicts: boolean;
}

/**
 * A commit with the files of `tip` that descends from `merged`, an earlier delivery, and from the task's `head`.
 * That is `merged` itself if nothing is new.
 */
export async function onTopOfMerged(
  git: Git,
  merged: string,
  head: string | undefined,
  tip: string,
  task: string,
): Promise<string> {
  if (await isAncestor(git, merged, tip)) return tip;
  const tree = await treeOf(git, tip);
  const parents = !head || (await isAncestor(git, head, merged)) ? [merged] : [head, merged];
  if (parents.length === 1 && tree === (await treeOf(git, merged))) return merged;
  const message = `Work of the task ${task} since its last branch`;
  return git.line(['commit-tree', '-m', message, ...parents.flatMap((id) => ['-p', id]), tree]);
}

/**
 * The files among `paths` that the task has changed since `applied`, where the user has committed to them too and a
 * merge of `tip` would start from another version.
 */
export async function changedSinceTaken(
  store: CheckpointStore,
  [applied, work]: [Entry, Entry],
  { head, repository, shadow }: Twin,
  tip: string,
  paths: string[],
): Promise<Doubt[]> {
  const git = withSpareIndex(shadow);
  const start = head && (await git.attempt(['merge-base', head, tip])).stdout.toString().trim();
  if (!head || !start) return [];
  const inWorkspace = (path: string): string => below(repository.workTree, path);
  const committed = new Map((await diffTrees(git, start, head)).map((it) => [it.path, it]));
  const doubtful = paths.filter((path) => {
    const [was, is] = [applied, work].map((tree) => store.trees.at(tree, inWorkspace(path)));
    const change = committed.get(path);
    return change && !isSame(was, is) && was?.id !== (change.status === 'A' ? undefined : change.oldId);
  });
  if (doubtful.length === 0) return [];
  const sides = { base: await treeOf(git, start), ours: await treeOf(git, head), theirs: await treeOf(git, tip) };
  const { collisions } = await mergeOnAnyGit(git, sides);
  const renames = [...(await newNames(store, applied, work))];
  const colliding = new Set(collisions.map(inWorkspace));
  const files = doubtful.map(inWorkspace).map((path) => renames.find((it) => it.includes(path)) ?? [path]);
  return [...new Set(files)].map((names) => ({ names, conflicts: names.some((it) => colliding.has(it)) }));
}
