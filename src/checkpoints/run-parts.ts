// An apply, a refresh or an undo during a run splits it into several operations, so that each can be undone by itself.
import type { Operation } from '../store/schemas/checkpoints.ts';
import type { Changes, CommitSummary } from './change-types.ts';
import { coveredDifferences, isLeaf } from './changes.ts';
import { revertTree } from './git/revert.ts';
import type { History } from './history.ts';
import type { Sides } from './merge.ts';
import { newNames, withRenames } from './renames.ts';
import type { CheckpointStore } from './store.ts';
import type { Entry } from './trees.ts';

/** The parts of a run that came before this one, which by default is the last part of the latest run. */
export function earlierParts(
  { timeline }: History,
  part: Pick<Operation, 'began' | 'from'> | undefined = timeline.lastRun,
): Operation[] {
  const { began = Number.POSITIVE_INFINITY, from: end = 0 } = part ?? {};
  return timeline.operations.filter(({ kind, from, to }) => kind === 'run' && from >= began && to <= end);
}

/** The tree from which the latest run's changes count: it has what sandy wrote meanwhile, and none of the agent's work. */
export async function startOfRun(history: History): Promise<{ tree: Entry; renamedAway: string[] }> {
  const { store, timeline } = history;
  const renamedAway: string[] = [];
  let tree = await history.treeOf(timeline.lastRun?.from ?? 0);
  for (const { from, to } of earlierParts(history).toReversed()) {
    const sides = { base: await history.treeOf(to), ours: tree, theirs: await history.treeOf(from) };
    const renames = await renamesSince(store, sides);
    const renamed = (side: Entry): Entry => withRenames(store, side, renames, sides.ours);
    ({ tree } = await revertTree(store, { ...sides, base: renamed(sides.base), theirs: renamed(sides.theirs) }, true));
    renamedAway.push(...renames.map(([old]) => old));
  }
  return { tree, renamedAway };
}

/** What the latest run has changed up to `after`, and the tree from which that counts. */
export async function changesOfRun(history: History, after: Entry): Promise<{ before: Entry; changes: Changes }> {
  const { tree: before, renamedAway } = await startOfRun(history);
  const changes = await history.changes(before, after);
  const [first] = earlierParts(history);
  if (!first) return { before, changes };
  // The index of `before` still has a renamed file under its old name.
  const onlyInGit = changes.onlyInGit.filter((path) => !renamedAway.includes(path));
  return { before, changes: { ...changes, onlyInGit, ...(await commitsOfRun(history, first.from, after)) } };
}

/** The files that a part of a run changed (`theirs` to `base`) and that sandy has renamed since (`base` to `ours`). */
async function renamesSince(
  store: CheckpointStore,
  { base, ours, theirs }: Sides<Entry>,
): Promise<[old: string, path: string][]> {
  const { trees } = store;
  const { differences } = coveredDifferences(store, theirs, base);
  const gone = new Set(differences.filter(([path, , is]) => isLeaf(is) && !trees.at(ours, path)).map(([path]) => path));
  if (gone.size === 0) return [];
  // If `theirs` has the new path, an undo took back the run's own rename.
  return [...(await newNames(store, base, ours))].filter(([old, path]) => gone.has(old) && !trees.at(theirs, path));
}

/**
 * Follows the commits through each operation since the checkpoint `start`. Two trees cannot tell whose they are, since a
 * delivered branch holds the run's commits too, and applied commits lie between them.
 */
async function commitsOfRun(
  history: History,
  start: number,
  after: Entry,
): Promise<Pick<Changes, 'commits' | 'droppedCommits'>> {
  const { operations, lastRun } = history.timeline;
  const end = lastRun?.from ?? start;
  const steps: [Operation['kind'], Changes][] = [];
  for (const { kind, from, to } of operations.filter((it) => it.from >= start && it.to <= end))
    steps.push([kind, await history.changes(await history.treeOf(from), await history.treeOf(to))]);
  steps.push(['run', await history.changes(await history.treeOf(end), after)]);

  const keyOf = ({ repository, id }: CommitSummary): string => `${id} ${repository}`;
  const [made, dropped] = [new Map<string, CommitSummary>(), new Map<string, CommitSummary>()];
  const unreachable = new Set<string>();
  for (const [kind, { commits, droppedCommits }] of steps) {
    // A refresh puts the task's commits on top of the workspace's, which gives them new ids.
    const rebased = kind === 'refresh' ? droppedCommits.filter((it) => made.has(keyOf(it))) : [];
    for (const commit of commits.toReversed()) {
      const isBack = unreachable.delete(keyOf(commit));
      const isRebased = rebased.some(({ author, subject }) => author === commit.author && subject === commit.subject);
      if (isRebased || (kind === 'run' && !isBack)) made.set(keyOf(commit), commit);
    }
    for (const commit of droppedCommits.toReversed()) {
      unreachable.add(keyOf(commit));
      if (kind === 'run' && !made.has(keyOf(commit))) dropped.set(keyOf(commit), commit);
    }
  }
  return {
    commits: [...made.values()].filter((it) => !unreachable.has(keyOf(it))).reverse(),
    droppedCommits: [...dropped.values()].filter((it) => unreachable.has(keyOf(it))).reverse(),
  };
}
