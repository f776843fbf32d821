// A branch that follows work which the workspace has taken already. git merges from the last commit that both sides
// have, so unless that commit holds the earlier work, a merge conflicts with it or keeps what the task has removed since.
import { isLeaf } from '../../checkpoints/changes.ts';
import type { Git } from '../../checkpoints/git/program.ts';
import { diffTrees } from '../../checkpoints/git/records.ts';
import { newNames } from '../../checkpoints/renames.ts';
import type { CheckpointStore } from '../../checkpoints/store.ts';
import { below, type Entry, isSame, type Slot } from '../../checkpoints/trees.ts';
import type { Brought, Twin } from './receiver.ts';
import { isAncestor, mergeBase, treeOf } from './replay.ts';
import { mergeOnAnyGit, pathsBetween, treeWith, withSpareIndex } from './tree-merge.ts';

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
 * The files among `paths` that the task has changed since `applied`, where the workspace has that earlier work and a
 * merge of `tip` would start from another version.
 */
export async function changedSinceTaken(
  store: CheckpointStore,
  [applied, work]: [Entry, Entry],
  { head, repository, shadow, tree: workspace }: Twin,
  tip: string,
  paths: string[],
): Promise<Doubt[]> {
  const git = withSpareIndex(shadow);
  const start = head && (await mergeBase(git, head, tip));
  if (!head || !start) return [];
  const inWorkspace = (path: string): string => below(repository.workTree, path);
  const at = (tree: Entry, path: string): Slot => store.trees.at(tree, inWorkspace(path));
  const [committed, delivered] = [await versionsChanged(git, start, head), await versionsChanged(git, start, tip)];
  const atStart = (path: string): string | undefined =>
    (committed.get(path) ?? delivered.get(path) ?? { before: at(work, path)?.id }).before;
  const unknown = paths.filter(
    (path) => !isSame(at(applied, path), at(work, path)) && at(applied, path)?.id !== atStart(path),
  );
  const uncommitted = unknown.filter((path) => !committed.has(path) && at(workspace, path)?.id !== atStart(path));
  if (uncommitted.length === 0 && !unknown.some((path) => committed.has(path))) return [];

  // git refuses to merge over an edit, so the merge that matters is the one after the user has committed it.
  const edits: Brought[] = [];
  for (const path of uncommitted) edits.push({ path, ...(await asBlob(store, git, at(workspace, path), tip.length)) });
  const [ours, theirs] = [await treeWith(git, await treeOf(git, head), edits), await treeOf(git, tip)];
  const merged = await mergeOnAnyGit(git, { base: await treeOf(git, start), ours, theirs });
  const differing = new Set([...(await pathsBetween(git, theirs, merged.id))].map(inWorkspace));
  const colliding = new Set(merged.collisions.map(inWorkspace));
  const renames = [...(await newNames(store, applied, work))];
  const namesOf = (path: string): string[] =>
    renames.find((it) => it.includes(inWorkspace(path))) ?? [inWorkspace(path)];
  const conflicts = (names: string[]): boolean => names.some((it) => colliding.has(it));
  const differs = (names: string[]): boolean => names.some((it) => differing.has(it));
  const files = [
    ...unknown.filter((path) => committed.has(path)).map(namesOf),
    ...uncommitted.map(namesOf).filter((names) => differs(names) && !conflicts(names)),
  ];
  return [...new Set(files)].map((names) => ({ names, conflicts: conflicts(names) }));
}

/** By each path that differs, the id that it has in `from`. */
async function versionsChanged(git: Git, from: string, to: string): Promise<Map<string, { before?: string }>> {
  const changes = await diffTrees(git, from, to);
  return new Map(changes.map(({ path, status, oldId }) => [path, { before: status === 'A' ? undefined : oldId }]));
}

/** Anything but a file or a symlink counts as absent. */
async function asBlob(
  { objects }: CheckpointStore,
  git: Git,
  entry: Slot,
  idLength: number,
): Promise<Omit<Brought, 'path'>> {
  if (!isLeaf(entry)) return { mode: '0', id: '0'.repeat(idLength) };
  const id = await git.line(['hash-object', '-w', '--stdin'], await objects.read(entry));
  return { mode: entry.kind === 'link' ? '120000' : `100${entry.mode & 0o100 ? 755 : 644}`, id };
}
