// The turns of a run. Each lies between two checkpoints, so that it can be undone by itself.
import { SandyError } from '../shared/errors.ts';
import { commandFor } from '../store/identity.ts';
import type { Operation, Timeline, Turn } from '../store/schemas/checkpoints.ts';
import { fileChanges, isEmpty } from './changes.ts';
import type { History } from './history.ts';
import { pruneIfDue } from './prune.ts';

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

/** The files that changed in a run while none of its remembered turns was open. Empty for a run with no such turn. */
export async function changedOutsideTurns(history: History, run: Operation): Promise<string[]> {
  const turns = turnOperations(history).filter(({ from, to }) => run.from <= from && to <= run.to);
  if (run.kind !== 'run' || turns.length === 0) return [];
  const paths: string[] = [];
  let start = run.from;
  for (const { from, to } of [...turns, { from: run.to, to: run.to }]) {
    const { files } = fileChanges(history.store, await history.treeOf(start), await history.treeOf(from));
    for (const { path } of files) paths.push(path);
    start = to;
  }
  return paths;
}

export function lastTurn(history: History): Operation {
  const turn = turnOperations(history).at(-1);
  if (turn) return turn;
  throw new SandyError(
    'not_found',
    'No turn that sandy remembers has changed anything here.',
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
  const ids = new Set(timeline.checkpoints.map(({ id }) => id));
  return turns
    .filter(({ from, to }) => ids.has(from) && ids.has(to))
    .sort((a, b) => a.to - b.to)
    .slice(-MAX_TURNS);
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
