// Works out a refresh: what has happened in the workspace since a task's base, merged into the task's copy.
import { conflictError } from '../checkpoints/conflicts.ts';
import type { History, Planned } from '../checkpoints/history.ts';
import { type Entry, isSkipped, SKIPPED_ROW } from '../checkpoints/trees.ts';
import { commandFor } from '../store/identity.ts';
import { commonBase, unmergedTips } from './delivery.ts';
import { mergeFiles } from './files.ts';
import { refreshedBase } from './git/refreshed-base.ts';
import { transferRepositories } from './git/transfer.ts';
import { stateOf } from './task.ts';

export async function planRefresh(task: History): Promise<Planned> {
  const { store, sandbox, timeline } = task;
  const { trees } = store;
  const workspace = task.sibling(undefined);
  const before = await task.snapshot();
  const { tree: source } = await workspace.snapshot({ alsoHide: timeline.hide });
  const base = await commonBase(task, source);
  // What checkpoints skip is each side's own business, so it counts as unchanged.
  const skipped = [source, base].flatMap((tree) => trees.search(tree, SKIPPED_ROW, (_name, entry) => isSkipped(entry)));
  const kept = skipped
    .filter(([path]) => trees.at(source, path.slice(0, Math.max(0, path.lastIndexOf('/')))))
    .map(([path]) => [path, trees.at(base, path)] as const);
  const theirs = trees.with(source, kept) as Entry;
  const sides = { base, ours: before.tree, theirs };
  const files = await mergeFiles(workspace, sides);
  const git = await transferRepositories(task, { ...sides, theirs: source }, files.tree, 'sandy: refresh');
  const conflicts = [...files.conflicts, ...git.conflicts];
  if (conflicts.length > 0)
    throw conflictError(
      `The workspace collides with the task ${sandbox.task}`,
      conflicts,
      `To get the task's work as a branch that you can merge: ${commandFor(sandbox)} --branch`,
    );
  const isStale = ([path, entry]: [string, Entry]): boolean =>
    entry.kind === 'large' && trees.at(source, path)?.size !== trees.at(base, path)?.size;
  const outdated =
    (await unmergedTips(task, source)).length > 0
      ? [
          `The branch that you got before this refresh will not count as applied if you merge it. Get a new one first: ${commandFor(sandbox)} --branch`,
        ]
      : [];
  const plan = {
    ...(await task.changes(before.tree, git.tree, { adds: true })),
    title: `Refresh the task ${sandbox.task}`,
    uncovered: [...new Set([...files.uncovered, ...skipped.filter(isStale).map(([path]) => path)])],
    protected: [],
    onlyInGit: [],
    notes: [
      ...git.notes,
      ...[...files.ignored, ...git.leftBehind].map((what) => `The task keeps its own version of ${what}`),
      ...outdated,
    ],
  };
  const next = await refreshedBase(task, { base, ours: git.tree, theirs: trees.graft(theirs, base, files.ignored) });
  const bases = [{ task: sandbox.task ?? '', from: stateOf(task).base, to: next.id }];
  return { plan, before, target: git.tree, operation: { kind: 'refresh', bases } };
}
