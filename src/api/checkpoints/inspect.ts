// The operations on checkpoints that write nothing to a workspace or a task.
import type { Changes, CheckpointSummary, Diff, FileChange } from '../../checkpoints/change-types.ts';
import { fileChanges, noChanges } from '../../checkpoints/changes.ts';
import type { History } from '../../checkpoints/history.ts';
import { compare } from '../../checkpoints/patch.ts';
import { pruneIfDue } from '../../checkpoints/prune.ts';
import { changesOfRun, earlierParts, startOfRun } from '../../checkpoints/run-parts.ts';
import { skipReason } from '../../checkpoints/summary.ts';
import { type Entry, isSkipped, SKIPPED_ROW } from '../../checkpoints/trees.ts';
import { lastTurn } from '../../checkpoints/turns.ts';
import type { Context } from '../../host/context.ts';
import { SandyError } from '../../shared/errors.ts';
import { printable } from '../../shared/text.ts';
import { commandFor, type SandboxIdentity } from '../../store/identity.ts';
import type { Checkpoint } from '../../store/schemas/checkpoints.ts';
import { appliedBase } from '../../tasks/delivery.ts';
import { stateOf } from '../../tasks/task.ts';
import { Approver } from '../planning/approvals.ts';
import { openHistory, openStoredHistory } from './open.ts';

export interface DiffRequest {
  /** Relative to the workspace. With none, everything. */
  paths: string[];
  /** Compare this checkpoint with the present. */
  from?: number;
  /** Show the last turn that changed something. */
  turn?: boolean;
  /** Leave the patch empty. */
  statOnly?: boolean;
}

export function diff(
  context: Context,
  sandbox: SandboxIdentity,
  request: DiffRequest,
  signal?: AbortSignal,
): Promise<Diff> {
  const read = async (history: History): Promise<Diff> => {
    const { store } = history;
    const { paths } = request;
    const { before, after, changes: known, ...ids } = await endsOf(history, request);
    const unknown = paths.find((path) => ![before, after].some((tree) => store.trees.at(tree, path)));
    if (unknown !== undefined)
      throw new SandyError(
        'not_found',
        `Neither side has ${printable(unknown)}.`,
        'A path starts from the current folder.',
      );
    const isWhole = paths.length === 0 || paths.includes('');
    const limited = isWhole ? after : store.trees.graft(before, after, paths);
    // Only a task's base is no checkpoint. After a refresh it has the workspace's objects, packed unlike the copy's.
    const adds = ids.from === undefined;
    const changes = isWhole
      ? (known ?? (await history.changes(before, after, { adds })))
      : { ...noChanges(), ...fileChanges(store, before, limited) };
    const comparison = await compare(store, before, limited);
    const patch = request.statOnly ? Buffer.alloc(0) : await comparison.patch();
    return { ...ids, ...changes, files: await comparison.files(), patch };
  };
  return openHistory(context, sandbox, read, signal);
}

async function endsOf(
  history: History,
  { from, turn }: DiffRequest,
): Promise<{ before: Entry; after: Entry; changes?: Changes; from?: number; to?: number }> {
  const { timeline, store, sandbox } = history;
  const base = sandbox.task === undefined ? undefined : stateOf(history).base;
  const present = async (): Promise<Entry> => (await history.snapshot()).tree;
  if (from !== undefined) return { from, before: await history.treeOf(from), after: await present() };
  if (turn) {
    const ids = lastTurn(history);
    return { from: ids.from, to: ids.to, before: await history.treeOf(ids.from), after: await history.treeOf(ids.to) };
  }
  if (base) return { before: await appliedBase(history), after: await present() };
  const { lastRun } = timeline;
  if (!lastRun)
    throw new SandyError(
      'not_found',
      `No run in ${sandbox.workspace} has a checkpoint.`,
      'Each run takes them, unless SANDY_CHECKPOINTS is 0. For a task, add --task NAME.',
    );
  const [first] = earlierParts(history);
  const start = (first ?? lastRun).from;
  const upTo = async (after: Entry) => ({ from: start, after, ...(await changesOfRun(history, after)) });
  if (history.isRunOpen) return upTo(await present());
  for (const note of notesOnLastRun(history, lastRun, start)) store.log.info(note);
  return { ...(await upTo(await history.treeOf(lastRun.to))), to: lastRun.to };
}

/** Says why the diff of an ended run is empty, or is no longer what the workspace has. `start` is its first checkpoint. */
function notesOnLastRun(history: History, run: { from: number; to: number }, start: number): string[] {
  const { sandbox, timeline } = history;
  const { operations } = timeline;
  const diffFrom = (id: number): string => `${commandFor(sandbox)} --diff --from ${id}`;
  const later = operations.filter(({ from }) => from >= run.to);
  if (operations.some(({ kind, from }) => kind === 'run' && from >= start))
    return later.some(({ kind }) => kind === 'undo')
      ? [`There has been an undo since this run. For all changes since the run began: ${diffFrom(start)}`]
      : [];
  const earlier = operations.findLast(({ to }) => to <= run.from);
  return [
    earlier
      ? `The last run changed nothing. For what came before it, and all changes since: ${diffFrom(earlier.from)}`
      : // A subdirectory that once had a launch is a workspace of its own, and the operator may mean the one above it.
        `The last run in ${sandbox.workspace} changed nothing.`,
    ...(later.length > 0 ? [`For what has changed since it ended: ${diffFrom(run.to)}`] : []),
  ];
}

/**
 * The files that the latest run or a task had changed at its newest checkpoint. It is quick, since it reads the workspace
 * only to see whether a task's delivered branch has been merged.
 */
export function checkpointedChanges(context: Context, sandbox: SandboxIdentity): Promise<FileChange[]> {
  return openStoredHistory(context, sandbox, async (history) => {
    const { store, timeline } = history;
    const { task, lastRun, checkpoints } = timeline;
    const newest = checkpoints.at(-1);
    if (!newest || !(task || lastRun)) return [];
    const before = task ? await appliedBase(history) : (await startOfRun(history)).tree;
    const changedAt = async (id: number) => fileChanges(store, before, await history.treeOf(id)).files;
    const files = await changedAt(newest.id);
    if (task || !lastRun || history.isRunOpen || lastRun.to === newest.id) return files;
    // A checkpoint from after the run shows what an undo took back, but it also has applied work and the user's own.
    const ofRun = new Set((await changedAt(lastRun.to)).map(({ path }) => path));
    return files.filter(({ path }) => ofRun.has(path));
  });
}

/** Oldest first. */
export function listCheckpoints(
  context: Context,
  sandbox: SandboxIdentity,
  signal?: AbortSignal,
): Promise<CheckpointSummary[]> {
  const read = async (history: History): Promise<CheckpointSummary[]> => {
    const summaries: CheckpointSummary[] = [];
    for (const checkpoint of history.timeline.checkpoints) summaries.push(await summaryOf(history, checkpoint));
    return summaries;
  };
  return openStoredHistory(context, sandbox, read, signal);
}

/** If nothing has changed since the newest checkpoint, that one is given. */
export async function saveCheckpoint(
  context: Context,
  sandbox: SandboxIdentity,
  signal?: AbortSignal,
): Promise<CheckpointSummary> {
  await new Approver(context, sandbox, {}).toWorkspace();
  const save = async (history: History): Promise<CheckpointSummary> => {
    if (sandbox.task !== undefined) stateOf(history);
    const checkpoint = history.record((await history.snapshot()).tree, 'saved by hand', history.isRunOpen);
    await history.save();
    const summary = await summaryOf(history, checkpoint);
    await pruneIfDue(history);
    return summary;
  };
  return openHistory(context, sandbox, save, signal);
}

async function summaryOf(history: History, checkpoint: Checkpoint): Promise<CheckpointSummary> {
  const { store, timeline } = history;
  const { id, at, reason } = checkpoint;
  const tree = await history.treeOf(id);
  const earlier = timeline.checkpoints[timeline.checkpoints.indexOf(checkpoint) - 1];
  const ends = timeline.operations.find(({ to }) => to === id)?.kind;
  return {
    id,
    at: new Date(at),
    reason,
    ...(ends && { ends }),
    ...(earlier && { changedFiles: fileChanges(store, await history.treeOf(earlier.id), tree).files.length }),
    skipped: store.trees
      .search(tree, SKIPPED_ROW, (_name, entry) => isSkipped(entry))
      .flatMap(([path, entry]) => (isSkipped(entry) ? [{ path, reason: skipReason(entry.kind) }] : [])),
  };
}
