// Works out an undo: each chosen operation is merged backwards into the present state.

import { SandyError } from '../shared/errors.ts';
import { printable } from '../shared/text.ts';
import { commandFor } from '../store/identity.ts';
import type { BaseMove, Operation } from '../store/schemas/checkpoints.ts';
import type { ChangePlan } from './change-types.ts';
import { conflictError } from './conflicts.ts';
import { revertGitFolder } from './git/revert.ts';
import type { History, Planned } from './history.ts';
import { Merge, type Sides } from './merge.ts';
import { protectedChanges } from './protected.ts';
import type { CheckpointStore } from './store.ts';
import { localTime } from './summary.ts';
import { type Entry, isSame } from './trees.ts';

export interface UndoRequest {
  /** Relative to the workspace. With none, everything. */
  paths: string[];
  /** Undo all that came after this checkpoint, and not only the last operation. */
  from?: number;
  /** At a conflict, take the checkpoint's version. */
  force?: boolean;
}

interface Step {
  operation?: Operation;
  before: Entry;
  after: Entry;
}

export async function planUndo(history: History, request: UndoRequest): Promise<Planned> {
  const { store, sandbox } = history;
  const { paths, from, force = false } = request;
  const limited = ({ before, after }: Step): Entry =>
    paths.length > 0 ? store.trees.graft(after, before, paths) : before;
  const before = await history.snapshot();
  const steps = from === undefined ? await lastStep(history, limited) : await stepsSince(history, from, before.tree);
  if (steps.length === 0) throw nothingToUndo(history, paths);
  const uncovered: string[] = [];
  const undelivered: string[] = [];
  const bases = new Map<string, BaseMove>();
  let target = before.tree;
  for (const step of steps.toReversed()) {
    const merge = await revert(store, { base: step.after, ours: target, theirs: limited(step) }, force);
    if (merge.conflicts.length > 0) {
      const fix = `To undo the rest, name it: ${commandFor(sandbox)} --undo PATH… To replace your changes too, add --force.`;
      throw conflictError('The undo collides with what you have changed since', merge.conflicts, fix);
    }
    target = merge.tree;
    uncovered.push(...merge.uncovered);
    // A branch that is taken back no longer has the task's work.
    if (step.operation?.task && !step.operation.bases) undelivered.push(step.operation.task);
    for (const move of step.operation?.bases ?? []) await revertBase(history, move, paths, bases);
  }
  const source = history.checkpoint(from ?? steps[0]?.operation?.from ?? 0);
  const changes = await history.changes(before.tree, target, { restores: true });
  const isLate = steps.some(({ operation }) => operation?.isLate);
  const unlocked = changes.uncovered.filter(
    (path) => !isSame(store.trees.at(before.tree, path), store.trees.at(target, path)),
  );
  const plan: ChangePlan = {
    ...changes,
    files: [...changes.files, ...unlocked.map((path) => ({ path, status: 'modified' as const }))],
    title: from === undefined ? `Undo ${describe(history, steps[0]?.operation)}` : `Go back to checkpoint ${from}`,
    uncovered: [...new Set(uncovered)].filter((path) => !path.split('/').includes('.git')),
    protected: source.isLive && !sandbox.task ? await protectedChanges(history, before.tree, target) : [],
    notes: isLate ? ['That run crashed. What changed until sandy next ran here counts as part of it.'] : [],
  };
  const beforehand = async (): Promise<void> => {
    for (const task of undelivered.map((name) => history.sibling(name))) {
      if (!task.timeline.task) continue;
      task.timeline.task.delivered = undefined;
      await task.save();
    }
  };
  return { plan, before, target, operation: { kind: 'undo', bases: [...bases.values()] }, beforehand };
}

async function revert(store: CheckpointStore, sides: Sides<Entry>, force: boolean): Promise<Merge & { tree: Entry }> {
  const merge = new Merge(store, { force, git: (own, path, folders) => revertGitFolder(own, sides, path, folders) });
  return Object.assign(merge, { tree: await merge.run(sides) });
}

/** The last operation, or with paths the last that changed one of them. */
async function lastStep(history: History, limited: (step: Step) => Entry): Promise<Step[]> {
  for (const operation of history.timeline.operations.toReversed()) {
    const step = { operation, before: await history.treeOf(operation.from), after: await history.treeOf(operation.to) };
    if (!isSame(limited(step), step.after)) return [step];
  }
  return [];
}

/** What the user did between operations is kept. With no operation since, the checkpoint can only mean all of it. */
async function stepsSince(history: History, from: number, now: Entry): Promise<Step[]> {
  const start = await history.treeOf(from);
  const steps: Step[] = [];
  for (const operation of history.timeline.operations.filter(({ to }) => to > from)) {
    const before = operation.from > from ? await history.treeOf(operation.from) : start;
    steps.push({ operation, before, after: await history.treeOf(operation.to) });
  }
  return steps.length > 0 ? steps : [{ before: start, after: now }];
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
  const to = isSame(base, ours) ? theirs : (await revert(store, { base, ours, theirs }, true)).tree;
  bases.set(task, { task, from: state.base, to: to.id });
}

function describe(history: History, operation: Operation | undefined): string {
  const { kind, task, to = 0 } = operation ?? {};
  return `the ${kind}${task ? ` of the task ${task}` : ''} that ended at ${localTime(history.checkpoint(to).at)}`;
}

function nothingToUndo({ timeline, sandbox }: History, paths: string[]): SandyError {
  const what = paths.length > 0 ? paths.map((path) => printable(path || '.')).join(', ') : 'anything here';
  return new SandyError(
    'not_found',
    timeline.checkpoints.length > 0
      ? `No run that sandy remembers has changed ${what}.`
      : 'There is no checkpoint here.',
    timeline.checkpoints.length > 0
      ? `See ${commandFor(sandbox)} --checkpoints, and pick one with --from ID.`
      : 'Each run takes them, unless SANDY_CHECKPOINTS is 0. For another workspace, use --workspace.',
  );
}
