// Works out an apply: what a task has done since its base, merged into the workspace.
import { conflictError } from '../checkpoints/conflicts.ts';
import type { History, Planned } from '../checkpoints/history.ts';
import type { Sides } from '../checkpoints/merge.ts';
import { type Protected, protectedChanges } from '../checkpoints/protected.ts';
import { named } from '../checkpoints/summary.ts';
import { type Entry, isGitName, isSame } from '../checkpoints/trees.ts';
import { SandyError } from '../shared/errors.ts';
import { uniqueBy } from '../shared/lists.ts';
import { printable } from '../shared/text.ts';
import { commandFor } from '../store/identity.ts';
import { ignoresCase } from '../workspace/spellings.ts';
import { commonBase } from './delivery.ts';
import { caseCollisions, isOutput, mergeFiles } from './files.ts';
import { droppedWork } from './git/dropped-work.ts';
import { changedRepositories, isLinked } from './git/pairs.ts';
import { transferRepositories } from './git/transfer.ts';
import { refuseGitSpellings } from './hostile.ts';
import { stateOf } from './task.ts';

/** `work` is a tree of the task's copy. With `paths`, only those files come, and no commit. */
export async function planApply(task: History, work: Entry, paths: string[]): Promise<Planned> {
  const { store, sandbox } = task;
  const { trees } = store;
  const workspace = task.sibling(undefined);
  const before = await workspace.snapshot({ alsoHide: task.timeline.hide });
  const base = await commonBase(task, before.tree);
  const isWhole = paths.length === 0;
  for (const path of paths) requireKnown(task, [base, work], path);
  const theirs = isWhole ? work : graftFiles(task, base, work, paths);
  const sides = { base, ours: before.tree, theirs };
  const added = trees.differences(base, theirs, (name) => !isGitName(name)).filter(([, was]) => !was);
  refuseGitSpellings(added.map(([path]) => path));

  const worktrees = await newWorktrees(workspace, { ...sides, theirs: work });
  const without = (tree: Entry): Entry => trees.graft(tree, base, worktrees);
  const files = await mergeFiles(workspace, { ...sides, theirs: without(theirs) });
  const git = await transferRepositories(workspace, sides, files.tree, `sandy: apply the task ${sandbox.task}`);
  const collisions = ignoresCase(workspace.place.root) ? caseCollisions(store, before.tree, files.tree) : [];
  const unmergeable = files.ignored
    .filter((path) => paths.includes(path))
    .map((path) => ({ path, reason: 'was changed on both sides' }));
  const conflicts = [...unmergeable, ...files.conflicts, ...collisions, ...git.conflicts];
  if (conflicts.length > 0)
    throw conflictError(
      `The task ${sandbox.task} collides with the workspace`,
      conflicts,
      `To get its work as a branch that you can merge: ${commandFor(sandbox)} --branch`,
    );

  const leftBehind = [
    ...files.uncovered.filter((path) => !isOutput(trees.at(theirs, path))),
    ...worktrees.map((path) => `the files of the worktree ${path}`),
    ...git.leftBehind,
  ];
  const changes = await workspace.changes(before.tree, git.tree, { adds: true });
  const isUnedited = (path: string): boolean => isSame(trees.at(before.tree, path), trees.at(git.tree, path));
  const dropped = await droppedWork(workspace, [before.tree, git.tree], changes.files);
  const plan = {
    ...changes,
    commits: uniqueBy([...git.commits, ...changes.commits], ({ id }) => id),
    onlyInGit: [...new Set([...changes.onlyInGit, ...git.committed.filter(isUnedited)])],
    title: `Apply the task ${sandbox.task}`,
    uncovered: files.uncovered,
    protected: oncePerPath([...(await protectedChanges(workspace, before.tree, files.tree)), ...git.protected]),
    notes: [
      ...git.notes,
      ...(dropped.length > 0
        ? [`This drops uncommitted work from your workspace, which the task no longer has: ${named(dropped)}`]
        : []),
      ...[...files.ignored.map((path) => `its version of the ignored file ${path}`), ...leftBehind].map(
        (what) => `This stays in the task: ${what}`,
      ),
    ],
  };
  const bases = [
    { task: sandbox.task ?? '', from: stateOf(task).base, to: trees.graft(theirs, base, files.ignored).id, leftBehind },
  ];
  return { plan, before, target: git.tree, operation: { kind: 'apply', task: sandbox.task, bases } };
}

export function oncePerPath(list: Protected): Protected {
  return uniqueBy(list, ({ path }) => path);
}

function requireKnown({ store, sandbox }: History, sides: Entry[], path: string): void {
  const [was, is] = sides.map((tree) => store.trees.at(tree, path));
  if (was || is) return;
  throw new SandyError(
    'not_found',
    `The task ${sandbox.task} has no ${printable(path)}.`,
    `See ${commandFor(sandbox)} --diff --stat.`,
  );
}

/** The base with these paths as `work` has them, but for the git directories below them. */
function graftFiles({ store: { trees } }: History, base: Entry, work: Entry, paths: string[]): Entry {
  const grafted = trees.graft(base, work, paths);
  const gitDirs = [grafted, base].flatMap((tree) => trees.search(tree, /"\.git"|\\u0000/, isGitName));
  const changed = gitDirs
    .map(([path]) => path)
    .filter((path) => !isSame(trees.at(base, path), trees.at(grafted, path)));
  return trees.with(
    grafted,
    changed.map((path) => [path, trees.at(base, path)]),
  ) as Entry;
}

/** The linked worktrees that the task has made. Their branches come, and their files would only be litter. */
async function newWorktrees({ store, place }: History, sides: Sides<Entry>): Promise<string[]> {
  const pairs = await changedRepositories(store, place, sides);
  const made = pairs.filter(({ ours, theirs }) => !ours && isLinked(theirs)).map(({ theirs }) => theirs.workTree);
  return made.filter((path) => !store.trees.at(sides.ours, path));
}
