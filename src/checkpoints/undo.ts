// Works out an undo: each chosen operation is merged backwards into the present state.

import { SandyError } from '../shared/errors.ts';
import { printable } from '../shared/text.ts';
import { commandFor, placeOf } from '../store/identity.ts';
import type { BaseMove, Operation } from '../store/schemas/checkpoints.ts';
import type { ChangePlan, FileChange } from './change-types.ts';
import { fileChanges } from './changes.ts';
import { conflictError } from './conflicts.ts';
import { sparingOtherWorktrees } from './git/other-worktrees.ts';
import { textOf } from './git/repositories.ts';
import { revertTree } from './git/revert.ts';
import type { History, Planned } from './history.ts';
import { protectedChanges } from './protected.ts';
import { earlierParts } from './run-parts.ts';
import { localTime, named } from './summary.ts';
import { below, type Entry, isSame, OUTSIDE, type Slot } from './trees.ts';
import { changedOutsideTurns, lastTurn, turnOperations, turnsAfterUndo, withoutTurns } from './turns.ts';

export interface UndoRequest {
  /** Relative to the workspace. With none, everything. */
  paths: string[];
  /** Undo all that came after this checkpoint, and not only the last operation. */
  from?: number;
  /** At a conflict, take the checkpoint's version. */
  force?: boolean;
  /** Undo the last turn that has not been undone. */
  turn?: boolean;
}

interface Step {
  operation?: Operation;
  before: Entry;
  after: Entry;
  /** Empty for all. */
  paths: string[];
}

export async function planUndo(history: History, request: UndoRequest): Promise<Planned> {
  const { store, sandbox } = history;
  const { paths, from, force = false } = request;
  const before = await history.snapshot();
  const steps =
    from === undefined
      ? await lastSteps(history, undoable(history, request), paths)
      : await stepsSince(history, from, before.tree, paths);
  const uncovered: string[] = [];
  const undelivered: string[] = [];
  const notes = new Set<string>();
  const bases = new Map<string, BaseMove>();
  let target = before.tree;
  for (const step of steps.toReversed()) {
    const wanted = limited(history, step);
    const spared = force ? { tree: wanted, branches: [] } : await sparingOtherWorktrees(history, wanted, step.after);
    for (const name of spared.branches)
      notes.add(`The branch ${name} stays where it is, since another worktree is on it and has moved it.`);
    const merge = await revertTree(store, { base: step.after, ours: target, theirs: spared.tree }, force);
    if (merge.conflicts.length > 0) {
      const rest = `${commandFor(sandbox)} --undo${scopeFlags(request, step)} PATH…`;
      const fix = `To undo the rest, name it: ${rest}\nTo replace your changes too, add --force.`;
      throw conflictError('The undo collides with what you have changed since', merge.conflicts, fix);
    }
    target = merge.tree;
    uncovered.push(...merge.uncovered);
    // A branch that is taken back no longer has the task's work.
    if (step.operation?.task && !step.operation.bases) undelivered.push(step.operation.task);
    for (const move of step.operation?.bases ?? []) await revertBase(history, move, step.paths, bases);
  }
  if (from !== undefined) {
    const exact = limited(history, { before: await history.treeOf(from), after: target, paths });
    const own = fileChanges(store, exact, target).files.map(({ path }) => path);
    if (force && paths.length > 0) {
      const merge = await revertTree(store, { base: target, ours: target, theirs: exact }, true);
      target = merge.tree;
      uncovered.push(...merge.uncovered);
    } else if (own.length > 0)
      notes.add(`What you changed between runs stays: ${named(own)}. To replace it, name its paths and add --force.`);
  }
  for (const { operation } of from === undefined ? steps : []) {
    const first = operation && earlierParts(history, operation)[0];
    if (first)
      notes.add(
        `What that run did earlier stays. To take back all that came after its start, add --from ${first.from}.`,
      );
  }
  const [ended, present] = [await branchIn(history, steps.at(-1)?.after), await branchIn(history, before.tree)];
  if (ended && present && ended !== present)
    notes.add(`You have switched from ${ended} to ${present} since. The files change on ${present}.`);
  if (steps.some(({ operation }) => operation?.isLate))
    notes.add('That run got its last checkpoint late, as after a crash. What changed until then counts as part of it.');
  const sources = from === undefined ? steps.map(({ operation }) => operation?.from ?? 0) : [from];
  if (history.isLive) notes.add('The agent is not told of this. Say so in your next prompt.');
  const isUnswept = history.isLive || sources.some((id) => history.checkpoint(id).isLive);
  const changes = await history.changes(before.tree, target, { restores: true });
  const unlocked = changes.uncovered.filter(
    (path) => !isSame(store.trees.at(before.tree, path), store.trees.at(target, path)),
  );
  const plan: ChangePlan = {
    ...changes,
    files: [...changes.files, ...unlocked.map((path) => ({ path, status: 'modified' as const }))],
    title:
      from === undefined
        ? `Undo ${steps.map(({ operation }) => describe(history, operation)).join(' and ')}`
        : `Go back to checkpoint ${from}`,
    uncovered: [...new Set(uncovered)].filter((path) => !path.split('/').includes('.git')),
    protected: isUnswept && !sandbox.task ? await protectedChanges(history, before.tree, target) : [],
    onlyInGit: [],
    notes: [...notes, ...(await ownEditsWarning(history, steps, changes.files))],
  };
  const isPartial = paths.length > 0 && steps.every(({ operation }) => operation?.kind !== 'undo');
  const beforehand = async (): Promise<void> => {
    for (const task of undelivered.map((name) => history.sibling(name))) {
      if (!task.timeline.task) continue;
      task.timeline.task.delivered = undefined;
      await task.save();
    }
  };
  // The next undo of a turn goes further back, until this undo is itself taken back.
  const [oldTurns, turns] = [history.timeline.turns ?? [], turnsAfterUndo(history, operationsOf(history, steps), from)];
  const [undoneTurns, restoredTurns] = [withoutTurns(oldTurns, turns), withoutTurns(turns, oldTurns)];
  const movesTurns = undoneTurns.length + restoredTurns.length > 0;
  const afterwards = async (): Promise<void> => {
    if (!movesTurns) return;
    history.timeline.turns = turns;
    await history.save();
  };
  return {
    plan,
    before,
    target,
    operation: {
      kind: 'undo',
      bases: [...bases.values()],
      ...(isPartial && { isPartial }),
      ...(movesTurns && { undoneTurns, restoredTurns }),
    },
    beforehand,
    afterwards,
  };
}

/** The flags with which an undo of paths takes back what this request does, and not the last change to each path. */
function scopeFlags({ from, turn }: UndoRequest, { operation }: Step): string {
  // An undo of paths passes over a partial undo, so only its checkpoint leads there.
  const start = from ?? (operation?.isPartial ? operation.from : undefined);
  if (start !== undefined) return ` --from ${start}`;
  return turn ? ' --turn' : '';
}

/** An interactive run can last all day, and its undo also takes back what the user did while the agent was idle. */
async function ownEditsWarning(history: History, steps: Step[], files: FileChange[]): Promise<string[]> {
  const outside = new Set<string>();
  for (const { operation = history.isLive ? openRun(history) : undefined, after } of steps)
    for (const path of operation ? await changedOutsideTurns(history, operation, after) : []) outside.add(path);
  const own = files.map(({ path }) => path).filter((path) => outside.has(path));
  if (own.length === 0) return [];
  const warning = `This also takes back changes from outside the agent's turns, which may be yours: ${named(own)}`;
  const first = steps[0]?.operation ?? openRun(history);
  const hasTurnsLeft = turnOperations(history).some(({ from }) => from >= (first.began ?? first.from));
  const hint = `To keep those, go back one turn at a time: ${commandFor(history.sandbox)} --undo --turn`;
  return hasTurnsLeft ? [warning, hint] : [warning];
}

/** What an undo with no checkpoint chooses from, oldest first. An open run has no operation yet, so its turns stand in. */
function undoable(history: History, { turn }: UndoRequest): Operation[] {
  const { operations, lastRun } = history.timeline;
  if (turn) return [lastTurn(history)];
  if (!history.isLive) return operations;
  const began = lastRun?.began ?? lastRun?.from ?? 0;
  return [...turnOperations(history), ...operations.filter(({ kind }) => kind !== 'run')]
    .filter(({ from }) => from >= began)
    .sort((a, b) => a.to - b.to);
}

/** The operations that the steps take back whole. A step with none stands for the rest of the open run. */
function operationsOf(history: History, steps: Step[]): Operation[] {
  return steps.filter(({ paths }) => paths.length === 0).map(({ operation }) => operation ?? openRun(history));
}

function openRun({ timeline: { lastRun } }: History): Operation {
  return { kind: 'run', from: lastRun?.from ?? 0, to: Number.POSITIVE_INFINITY, began: lastRun?.began };
}

/** The step's start, for its paths alone. */
function limited({ store }: History, { before, after, paths }: Step): Entry {
  return paths.length > 0 ? store.trees.graft(after, before, paths) : before;
}

/** The last operation or, for each path, the last that changed it. Oldest first. */
async function lastSteps(history: History, operations: Operation[], paths: string[]): Promise<Step[]> {
  const steps: Step[] = [];
  let open = paths.length > 0 ? paths : [''];
  for (const operation of operations.toReversed()) {
    // Otherwise naming a path for the second time would put its damage back.
    if (operation.isPartial && paths.length > 0) continue;
    const ends = { before: await history.treeOf(operation.from), after: await history.treeOf(operation.to) };
    const changed = open.filter((path) => !isSame(limited(history, { ...ends, paths: [path] }), ends.after));
    if (changed.length > 0) steps.unshift({ operation, ...ends, paths: paths.length > 0 ? changed : [] });
    open = open.filter((path) => !changed.includes(path));
    if (open.length === 0) return steps;
  }
  throw nothingToUndo(history, paths.length > 0 ? open : []);
}

/** What the user did between operations is kept. With no operation since, the checkpoint can only mean all of it. */
async function stepsSince(history: History, from: number, now: Entry, paths: string[]): Promise<Step[]> {
  const start = await history.treeOf(from);
  const steps: Step[] = [];
  for (const operation of history.timeline.operations.filter(({ to }) => to > from)) {
    const before = operation.from > from ? await history.treeOf(operation.from) : start;
    steps.push({ operation, before, after: await history.treeOf(operation.to), paths });
  }
  const open = history.isLive ? Math.max(from, history.timeline.lastRun?.from ?? 0) : undefined;
  if (open !== undefined) steps.push({ before: await history.treeOf(open), after: now, paths });
  const trees = [start, now, ...steps.flatMap(({ before, after }) => [before, after])];
  const unknown = paths.find((path) => !trees.some((tree) => history.store.trees.at(tree, path)));
  if (unknown !== undefined)
    throw new SandyError(
      'not_found',
      `No checkpoint from ${from} on has ${printable(unknown)}.`,
      'A path starts from the current folder.',
    );
  return steps.length > 0 ? steps : [{ before: start, after: now, paths }];
}

/** The branch that the workspace's own repository is on in a tree. */
async function branchIn({ store, place }: History, tree: Slot): Promise<string | undefined> {
  const gitDir = place.outside ? below(OUTSIDE, place.outside.own) : '.git';
  return /^ref: refs\/heads\/(.+)/.exec(await textOf(store, store.trees.at(tree, below(gitDir, 'HEAD'))))?.[1];
}

/** Work that an undo takes out of the workspace counts as new in its task again. */
async function revertBase(
  history: History,
  move: BaseMove,
  paths: string[],
  bases: Map<string, BaseMove>,
): Promise<void> {
  const { store } = history;
  const { trees } = store;
  const { task } = move;
  const state = history.sibling(task).timeline.task;
  if (!state) return;
  const [base, old] = [await trees.load(move.to), await trees.load(move.from)];
  const ours = await trees.load(bases.get(task)?.to ?? state.base);
  const theirs = paths.length > 0 ? trees.graft(base, old, paths) : old;
  const to = isSame(base, ours) ? theirs : (await revertTree(store, { base, ours, theirs }, true)).tree;
  bases.set(task, { task, from: state.base, to: to.id });
}

function describe(history: History, operation: Operation | undefined): string {
  const { kind, task, to = 0 } = operation ?? {};
  const isTurn = !history.timeline.operations.includes(operation as Operation);
  const isPart = operation && earlierParts(history, operation).length > 0;
  return `the ${isPart ? 'part of a ' : ''}${isTurn ? 'turn' : kind}${task ? ` of the task ${task}` : ''} that ended at ${localTime(history.checkpoint(to).at)}`;
}

function nothingToUndo({ timeline, sandbox, isLive }: History, paths: string[]): SandyError {
  const what =
    paths.length > 0 ? paths.map((path) => printable(path || '.')).join(', ') : `anything in ${placeOf(sandbox)}`;
  return new SandyError(
    'not_found',
    timeline.checkpoints.length > 0
      ? `No ${isLive ? 'turn of this run' : 'run that sandy remembers'} has changed ${what}.`
      : 'There is no checkpoint here.',
    timeline.checkpoints.length > 0
      ? `See ${commandFor(sandbox)} --checkpoints, and pick one with --from ID.`
      : 'Each run takes them, unless SANDY_CHECKPOINTS is 0. For another workspace, use --workspace.',
  );
}
