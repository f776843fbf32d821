// An apply, a refresh or an undo during a run splits it into several operations, so that each can be undone by itself.
import type { Operation } from '../store/schemas/checkpoints.ts';
import { revertTree } from './git/revert.ts';
import type { History } from './history.ts';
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
export async function startOfRun(history: History): Promise<Entry> {
  let tree = await history.treeOf(history.timeline.lastRun?.from ?? 0);
  for (const { from, to } of earlierParts(history).toReversed()) {
    const sides = { base: await history.treeOf(to), ours: tree, theirs: await history.treeOf(from) };
    ({ tree } = await revertTree(history.store, sides, true));
  }
  return tree;
}
