// The turns of a run. Each lies between two checkpoints, so that it can be undone by itself.
import { SandyError } from '../shared/errors.ts';
import { commandFor } from '../store/identity.ts';
import type { Operation, Timeline, Turn } from '../store/schemas/checkpoints.ts';
import { fileChanges, isEmpty } from './changes.ts';
import type { History } from './history.ts';
import { pruneIfDue } from './prune.ts';
import type { Entry } from './trees.ts';

/** With no `from`, a turn starts where the one before it ended. */
export type TurnMark = { kind: 'before' } | { kind: 'after'; from?: number };

const MAX_TURNS = 30;

/** Gives the checkpoint's id. `undefined` when the run has none to start from. */
export async function markTurn(history: History, mark: TurnMark): Promise<number | undefined> {
  const { timeline } = history;
  const { lastRun, turns = [] } = timeline;
  if (!lastRun || !history.isRunOpen || timeline.unfinished) return undefined;
  const { id: to } = history.record((await history.snapshot()).tree, `${mark.kind} a turn`, true, true);
  if (mark.kind === 'after') {
    // What sandy has written since, as by an apply, is no part of a turn.
    const given = timeline.checkpoints.find(({ id }) => id === mark.from)?.id ?? 0;
    const from = Math.max(given, lastRun.from, turns.at(-1)?.to ?? 0);
    const hasChanged =
      from !== to && !isEmpty(await history.changes(await history.treeOf(from), await history.treeOf(to)));
    if (hasChanged) timeline.turns = [...turns, { from, to }].slice(-MAX_TURNS);
  }
  dropUnusedMarks(timeline);
  await history.save();
  await pruneIfDue(history);
  return to;
}

/** Those that changed something and have not been undone, oldest first. */
export function turnOperations({ timeline }: History): Operation[] {
  return (timeline.turns ?? []).map((turn) => ({ kind: 'run', ...turn }));
}

/**
 * The files that changed in a part of a run, up to the tree `end`, while none of its remembered turns was open. Turns that
 * were undone count too. Empty if no part of the run has a turn.
 */
export async function changedOutsideTurns(history: History, part: Operation, end: Entry): Promise<string[]> {
  const { timeline } = history;
  const began = part.began ?? part.from;
  const runEnd =
    history.isLive && began === (timeline.lastRun?.began ?? timeline.lastRun?.from)
      ? Number.POSITIVE_INFINITY
      : (timeline.operations.findLast((it) => it.began === began)?.to ?? part.to);
  const turns = stillStored(timeline, allTurns(timeline)).filter(({ from, to }) => began <= from && to <= runEnd);
  if (part.kind !== 'run' || turns.length === 0) return [];
  const gaps: [Entry, Entry][] = [];
  let start = await history.treeOf(part.from);
  for (const { from, to } of turns.filter(({ from, to }) => part.from <= from && to <= part.to)) {
    gaps.push([start, await history.treeOf(from)]);
    start = await history.treeOf(to);
  }
  gaps.push([start, end]);
  return gaps.flatMap((gap) => fileChanges(history.store, ...gap).files.map(({ path }) => path));
}

/** Those in effect, and those undone. */
function allTurns({ operations, turns = [] }: Timeline): Turn[] {
  const all = [...turns, ...operations.flatMap(({ undoneTurns = [] }) => undoneTurns)];
  return [...new Map(all.map((turn) => [turn.to, turn])).values()];
}

/** The turns whose checkpoints are still there, oldest first. */
function stillStored({ checkpoints }: Timeline, turns: Turn[]): Turn[] {
  const ids = new Set(checkpoints.map(({ id }) => id));
  return turns.filter(({ from, to }) => ids.has(from) && ids.has(to)).sort((a, b) => a.to - b.to);
}

export function lastTurn(history: History): Operation {
  const turn = turnOperations(history).at(-1);
  if (turn) return turn;
  throw new SandyError(
    'not_found',
    'No turn that sandy remembers has left a change here.',
    `See ${commandFor(history.sandbox)} --checkpoints. A headless run counts as a run, and not as a turn.`,
  );
}

/** The turns that are in effect once these operations, oldest first, are undone back to the checkpoint `since`. */
export function turnsAfterUndo({ timeline }: History, operations: Operation[], since = 0): Turn[] {
  let turns = timeline.turns ?? [];
  for (const { kind, from, to, undoneTurns = [], restoredTurns = [] } of operations.toReversed()) {
    if (kind === 'run') turns = turns.filter((turn) => turn.from < Math.max(from, since) || turn.to > to);
    else turns = [...withoutTurns(turns, [...restoredTurns, ...undoneTurns]), ...undoneTurns];
  }
  return stillStored(timeline, turns).slice(-MAX_TURNS);
}

export function withoutTurns(turns: Turn[], others: Turn[]): Turn[] {
  return turns.filter(({ to }) => !others.some((other) => other.to === to));
}

function dropUnusedMarks(timeline: Timeline): void {
  const { checkpoints, operations, turns = [], lastRun } = timeline;
  const undone = operations.flatMap(({ undoneTurns = [] }) => undoneTurns);
  const used = new Set(
    [...operations, ...turns, ...undone, ...(lastRun ? [lastRun] : [])].flatMap(({ from, to }) => [from, to]),
  );
  timeline.checkpoints = checkpoints.filter((it) => !it.isTurn || used.has(it.id) || it === checkpoints.at(-1));
}
