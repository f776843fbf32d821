// The two checkpoints of a run, and what the operator is told of them.

import { join } from 'node:path';
import { removeTree } from '../shared/files.ts';
import { printable } from '../shared/text.ts';
import { replaceUnsynced } from '../store/durable.ts';
import { commandFor } from '../store/identity.ts';
import { IN_RUN, IN_SANDBOX, runDir, sandboxDir } from '../store/layout.ts';
import type { Operation } from '../store/schemas/checkpoints.ts';
import { hasEntry } from '../store/stored-json.ts';
import { commandFrom } from '../workspace/identity.ts';
import type { Changes } from './change-types.ts';
import type { History } from './history.ts';
import { pruneIfDue } from './prune.ts';
import { changesOfRun, earlierParts, startOfRun } from './run-parts.ts';
import type { Snapshot } from './snapshot.ts';
import { named, summarise } from './summary.ts';
import type { Entry } from './trees.ts';

/** Gives a hint that names what the checkpoint skips, if it skips anything that the agent can ruin. */
export async function beginRun(history: History, taken?: Snapshot): Promise<string | undefined> {
  const { timeline, store, sandbox } = history;
  await endOverdueRun(history);
  if (timeline.unfinished) store.log.warn(unfinishedNotice(history, timeline.unfinished).join(' '));
  const { tree, skipped } = taken ?? (await history.snapshot({ afresh: !timeline.task && !timeline.unfinished }));
  const { id } = history.record(tree, 'before a run');
  if (!timeline.task) timeline.hide = history.settings.hide;
  timeline.lastRun = { from: id, to: id };
  await history.save();
  replaceUnsynced(markerOf(history), '');
  const exposed = skipped.filter(({ reason }) => reason !== 'hidden' && reason !== 'special');
  // A cache in each package would otherwise bring the hint back whenever one is added.
  const names = exposed.map(({ path, reason, isFolder }) =>
    reason === 'dependencies' ? `${path.slice(path.lastIndexOf('/') + 1)}/` : path + (isFolder ? '/' : ''),
  );
  const list = printable(named([...new Set(names)].sort()));
  return list && `Checkpoints skip ${list}, so ${commandFor(sandbox)} --undo cannot bring those back.`;
}

/** `isLate`: its supervisor was killed, and this is a later command. */
export function endRun(history: History, isLate: boolean): Promise<void> {
  return takeLastCheckpoint(history, isLate ? 'crashed' : 'ended');
}

/** Ends a run whose last checkpoint failed, as on a full disk. Otherwise an undo would pass over that run. */
export async function endOverdueRun(history: History): Promise<void> {
  const mark = join(sandboxDir(history.store.home, history.sandbox.id), IN_SANDBOX.overdueCheckpoint);
  if (!hasEntry(mark)) return;
  if (!history.isRunOpen) await takeLastCheckpoint(history, 'overdue');
  removeTree(mark);
}

const SUBJECTS = { ended: 'This run', crashed: 'The run that crashed', overdue: 'The last run' };

async function takeLastCheckpoint(history: History, ending: keyof typeof SUBJECTS): Promise<void> {
  const isLate = ending !== 'ended';
  const reason = ending === 'crashed' ? 'after a crashed run' : 'after a run';
  const checkpoint = history.record((await history.snapshot()).tree, reason);
  const lastPart = await history.closeRun(checkpoint, isLate ? { isLate } : {});
  await history.save();
  removeTree(markerOf(history));
  if (lastPart || earlierParts(history).length > 0)
    await tellChanges(history, lastPart, checkpoint.id, SUBJECTS[ending]);
  await pruneIfDue(history);
}

async function tellChanges(
  history: History,
  lastPart: Changes | undefined,
  end: number,
  subject: string,
): Promise<void> {
  const { store, sandbox, timeline } = history;
  const [first] = earlierParts(history);
  const canUndo = first || timeline.operations.at(-1)?.to === end;
  const after = await history.treeOf(end);
  const { before, changes } =
    lastPart && !first
      ? { before: (await startOfRun(history)).tree, changes: lastPart }
      : await changesOfRun(history, after);
  // That a build has made or rewritten its output is no news.
  const isLoss = (path: string): boolean => {
    const [was, is] = [store.trees.at(before, path), store.trees.at(after, path)];
    return was !== undefined && (was.kind === 'large' || was.kind !== is?.kind);
  };
  const lines = summarise({ ...changes, uncovered: changes.uncovered.filter(isLoss) });
  const command = commandFrom(store, sandbox);
  const hasApplied = first && timeline.operations.some(({ kind, from }) => kind === 'apply' && from >= first.from);
  const undo = `${command} --undo${first ? ` --from ${first.from}` : ''}`;
  const back = `To take it back${hasApplied ? ', with what was applied meanwhile' : ''}: ${undo}`;
  if (lines.length === 0) return;
  const heading = `${subject} changed ${sandbox.task ? "the task's copy" : 'the workspace'}.`;
  const next = sandbox.task ? `To bring it home: ${command} --apply` : back;
  const steps = (await isAllApplied(history, after))
    ? ['Nothing is left to apply.']
    : [`To see it: ${command} --diff`, next];
  store.log.info([heading, ...lines.map((line) => `  ${printable(line)}`), ...(canUndo ? steps : [])].join('\n'));
}

/** True for a task whose work was applied while it ran, or whose run took back all that it had done. */
async function isAllApplied(history: History, tree: Entry): Promise<boolean> {
  const { task } = history.timeline;
  if (!task || task.leftBehind.length > 0) return false;
  return summarise(await history.changes(await history.store.trees.load(task.base), tree)).length === 0;
}

/** The cause and the fix. */
export function unfinishedNotice({ sandbox }: History, { kind, task }: Operation): [string, string] {
  const command = `${commandFor({ task: task ?? sandbox.task })} --${kind}`;
  return [`The last ${kind} was interrupted.`, `To finish it, run: ${command}`];
}

function markerOf({ store, sandbox }: History): string {
  return join(runDir(store.home, sandbox.id), IN_RUN.checkpointed);
}
