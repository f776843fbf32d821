// One sandbox's checkpoints and operations, and the writes that go between them.

import type { Context } from '../host/context.ts';
import { SandyError } from '../shared/errors.ts';
import { commandFor, identifySandbox, type SandboxIdentity, workspaceId } from '../store/identity.ts';
import { IN_RUN, lockDir, runDir } from '../store/layout.ts';
import { lockHolder } from '../store/lock.ts';
import type { Checkpoint, Operation, Timeline } from '../store/schemas/checkpoints.ts';
import { hasEntry } from '../store/stored-json.ts';
import type { ChangePlan, Changes } from './change-types.ts';
import { type ChangeOptions, changesBetween, isEmpty } from './changes.ts';
import { Merge } from './merge.ts';
import { type Place, placeFor } from './place.ts';
import type { CheckpointSettings } from './settings.ts';
import { type Snapshot, type SnapshotOptions, takeSnapshot } from './snapshot.ts';
import { type CheckpointStore, withStore } from './store.ts';
import { type Entry, isGitName, nameOf } from './trees.ts';
import { writeTree } from './write.ts';

/** A write that has been worked out in the store, and has not touched the disk. */
export interface PendingWrite {
  operation: Pick<Operation, 'kind' | 'task' | 'bases' | 'isPartial' | 'undoneTurns' | 'restoredTurns'>;
  before: Snapshot;
  target: Entry;
}

export interface Planned extends PendingWrite {
  plan: ChangePlan;
  /** These run before the write begins, and once it is done. */
  beforehand?(): Promise<void>;
  afterwards?(): Promise<void>;
}

export function withHistory<T>(
  context: Context,
  sandbox: SandboxIdentity,
  settings: CheckpointSettings,
  use: (history: History) => Promise<T>,
  signal?: AbortSignal,
): Promise<T> {
  return withStore(context, workspaceId(sandbox), (store) => use(new History(store, sandbox, settings)), signal);
}

export class History {
  readonly store: CheckpointStore;
  readonly sandbox: SandboxIdentity;
  readonly settings: CheckpointSettings;
  readonly timeline: Timeline;
  place: Place;

  constructor(store: CheckpointStore, sandbox: SandboxIdentity, settings: CheckpointSettings) {
    const { id, workspace } = sandbox;
    this.store = store;
    this.sandbox = sandbox;
    this.settings = settings;
    this.timeline = store.readTimeline(id) ?? { format: 1, workspace, checkpoints: [], operations: [] };
    this.place = placeFor(store.home, sandbox, this.timeline.outside);
    const { outside } = this.place;
    // The older trees hold another repository under the same name, and must not be written over this one.
    if (this.timeline.outside?.path !== outside?.path)
      Object.assign(this.timeline, { operations: [], turns: undefined });
    this.timeline.outside = outside && { path: outside.path, own: outside.own };
  }

  /** That of the workspace, or of one of its tasks. */
  sibling(task: string | undefined): History {
    if (task === this.sandbox.task) return this;
    return new History(this.store, identifySandbox(this.sandbox.workspace, task), this.settings);
  }

  /** An agent can write there now. It is false while a command of sandy's merely holds the sandbox's lock. */
  get isLive(): boolean {
    const { home } = this.store;
    return hasEntry(runDir(home, this.sandbox.id)) && lockHolder(lockDir(home, this.sandbox.id))?.alive === true;
  }

  /** A run has taken its first checkpoint, and not yet its last. */
  get isRunOpen(): boolean {
    return hasEntry(`${runDir(this.store.home, this.sandbox.id)}/${IN_RUN.checkpointed}`);
  }

  snapshot(options: Pick<SnapshotOptions, 'afresh' | 'written'> & { alsoHide?: string[] } = {}): Promise<Snapshot> {
    const { capBytes } = this.settings;
    // A launch may have had a SANDY_HIDE in its environment that this command lacks.
    const remembered = options.afresh ? [] : (this.timeline.hide ?? []);
    const hide = [...new Set([...this.settings.hide, ...remembered, ...(options.alsoHide ?? [])])];
    // Half, so that the checkpoints before and after a run always fit. A copy has no hidden files but the agent's own.
    const limits = { hide: this.sandbox.task === undefined ? hide : [], maxBytes: capBytes / 2 };
    return takeSnapshot(this.store, this.place, { ...limits, ...options });
  }

  /** Adds a checkpoint to the timeline, unless the newest has this tree. */
  record({ id: tree }: Entry, reason: string, isLive = false, isTurn = false): Checkpoint {
    const { checkpoints } = this.timeline;
    const newest = checkpoints.at(-1);
    if (newest?.tree === tree) {
      if (!isLive) delete newest.isLive;
      if (!isTurn) delete newest.isTurn;
      return newest;
    }
    const checkpoint = {
      id: (newest?.id ?? 0) + 1,
      at: new Date().toISOString(),
      reason,
      tree,
      ...(isLive && { isLive }),
      ...(isTurn && { isTurn }),
    };
    checkpoints.push(checkpoint);
    return checkpoint;
  }

  save(): Promise<void> {
    return this.store.writeTimeline(this.sandbox.id, this.timeline);
  }

  checkpoint(id: number): Checkpoint {
    const found = this.timeline.checkpoints.find((it) => it.id === id);
    if (found) return found;
    throw new SandyError(
      'not_found',
      `There is no checkpoint ${id}.`,
      `See ${commandFor(this.sandbox)} --checkpoints.`,
    );
  }

  treeOf(id: number): Promise<Entry> {
    return this.store.trees.load(this.checkpoint(id).tree);
  }

  changes(before: Entry, after: Entry, options?: ChangeOptions): Promise<Changes> {
    return changesBetween(this.store, this.place, [before, after], options);
  }

  /** Ends the open run at this checkpoint, and gives what it changed. */
  async closeRun({ id: to }: Checkpoint, extra: Pick<Operation, 'isLate'> = {}): Promise<Changes | undefined> {
    const { lastRun, operations } = this.timeline;
    if (!lastRun || lastRun.from !== lastRun.to || lastRun.from === to) return undefined;
    const { from, began } = lastRun;
    lastRun.to = to;
    // A repository that is too damaged to describe is all the more reason to record the run.
    operations.push({ kind: 'run', from, to, ...(began !== undefined && { began }), ...extra });
    await this.save();
    const changes = await this.changes(await this.treeOf(from), await this.treeOf(to));
    if (isEmpty(changes) && !(await this.hasLocked(from, to))) operations.pop();
    return changes;
  }

  /** Writes a tree, between two checkpoints. The record comes first, so that a kill at any point can be finished. */
  async write({ operation, before, target }: PendingWrite): Promise<void> {
    const { timeline, isLive } = this;
    const { kind } = operation;
    const article = kind === 'refresh' ? 'a' : 'an';
    const from = this.record(before.tree, `before ${article} ${kind}`, isLive);
    if (this.isRunOpen) await this.closeRun(from);
    const to = this.record(target, `after ${article} ${kind}`, isLive);
    timeline.unfinished = { ...operation, from: from.id, to: to.id };
    // The rest of a live run starts from here, so that this write does not count as its agent's.
    if (this.isRunOpen)
      timeline.lastRun = { from: to.id, to: to.id, began: timeline.lastRun?.began ?? timeline.lastRun?.from };
    await this.save();
    await this.finish(before, target);
  }

  /** What is left of the unfinished write. A path that the user has changed since stays, and is named. */
  async remainder(): Promise<{ before: Snapshot; target: Entry; kept: string[] } | undefined> {
    const { unfinished } = this.timeline;
    if (!unfinished) return undefined;
    const before = await this.snapshot();
    const [base, theirs] = [await this.treeOf(unfinished.from), await this.treeOf(unfinished.to)];
    const merge = new Merge(this.store, { resumes: true });
    const merged = await merge.run({ base, ours: before.tree, theirs });
    const paths = merge.conflicts.map(({ path }) => path);
    // A mere `git status` rewrites the index.
    const indexes = paths.filter((path) => nameOf(path) === 'index' && path.split('/').some(isGitName));
    const target = this.store.trees.graft(merged, theirs, indexes);
    return { before, target, kept: paths.filter((path) => !indexes.includes(path)) };
  }

  async finish(before: Snapshot, target: Entry): Promise<void> {
    const { timeline, store, isLive } = this;
    const operation = timeline.unfinished as Operation;
    if (before.tree.id !== this.checkpoint(operation.from).tree) {
      this.record(before.tree, `before finishing an interrupted ${operation.kind}`, isLive);
      await this.save();
    }
    await writeTree(store, this.place, before, target, isLive ? 'running' : 'stopped');
    await this.moveBases(operation);
    // An undo that is run again after the record below takes the undo back, so nothing slow may follow it.
    store.clearScratch();
    timeline.operations.push(operation);
    timeline.unfinished = undefined;
    await this.save();
  }

  async moveBases({ bases = [] }: Pick<Operation, 'bases'>): Promise<void> {
    for (const { task, from, to, leftBehind = [] } of bases) {
      const other = this.sibling(task);
      const state = other.timeline.task;
      if (state?.base !== from) continue;
      Object.assign(state, { base: to, leftBehind: [...new Set([...state.leftBehind, ...leftBehind])] });
      await other.save();
    }
  }

  /** Whether something that was covered can no longer be read or has outgrown its cover, which an undo must try to mend. */
  private async hasLocked(from: number, to: number): Promise<boolean> {
    const differences = this.store.trees.differences(await this.treeOf(from), await this.treeOf(to));
    const isCovered = (entry: Entry | undefined): boolean => ['file', 'link', 'folder'].includes(entry?.kind ?? '');
    return differences.some(([, before, after]) => isCovered(before) && after !== undefined && !isCovered(after));
  }
}
