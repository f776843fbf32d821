// Carries commits, branches and staged changes between a task's repositories and its workspace's. In both directions
// the task's commits end up on top of the workspace's.
import type { CommitSummary } from '../../checkpoints/change-types.ts';
import { commitsIn } from '../../checkpoints/changes.ts';
import { branchOf, refInWords, resolveRef, shortBranch } from '../../checkpoints/git/repositories.ts';
import { changedPaths } from '../../checkpoints/git/revert.ts';
import { borrowObjects } from '../../checkpoints/git/scratch.ts';
import type { Index } from '../../checkpoints/git/shadow.ts';
import type { History } from '../../checkpoints/history.ts';
import type { Conflict, Sides } from '../../checkpoints/merge.ts';
import { locate } from '../../checkpoints/place.ts';
import type { Protected } from '../../checkpoints/protected.ts';
import { below, covers, type Entry, isFolder, isSkipped } from '../../checkpoints/trees.ts';
import * as untrusted from '../../untrusted/index.ts';
import { changedRepositories, isLinked, type Pair, withEmptyTwin } from './pairs.ts';
import { type Brought, openTwin, Receiver, type Twin } from './receiver.ts';
import { isAncestor, replay } from './replay.ts';
import { SharedWork } from './shared-work.ts';
import { mergeIndexes, versionIn } from './staged.ts';

const IN_PROGRESS = ['MERGE_HEAD', 'rebase-merge', 'rebase-apply', 'CHERRY_PICK_HEAD', 'REVERT_HEAD'];
const GITLINK = '160000';

export interface Transferred {
  tree: Entry;
  conflicts: Conflict[];
  protected: Protected;
  /** In words. */
  leftBehind: string[];
  notes: string[];
  /** Of an apply: all the commits that `HEAD` gains, also from a branch that the workspace has. */
  commits: CommitSummary[];
  /** The paths that those and the other branches' new commits change. */
  committed: string[];
}

/** `target` is the side that is written, and `files` its tree with the work trees merged. */
export async function transferRepositories(
  target: History,
  sides: Sides<Entry>,
  files: Entry,
  message: string,
): Promise<Transferred> {
  const { store, place } = target;
  const result: Transferred = {
    tree: files,
    conflicts: [],
    protected: [],
    leftBehind: [],
    notes: [],
    commits: [],
    committed: [],
  };
  const served = new Set<string>();
  for (const pair of await changedRepositories(store, place, sides)) {
    const { workTree, commonDir } = pair.theirs;
    const theirs = await openTwin(store, sides.theirs, pair.theirs);
    let repository = pair.ours;
    if (!repository) {
      const hasRoom =
        isFolder(store.trees.at(result.tree, workTree)) && !store.trees.at(result.tree, below(workTree, '.git'));
      if (isLinked(pair.theirs)) continue;
      if (pair.base || !hasRoom) {
        result.leftBehind.push(`the history of the repository in ${workTree || 'the top directory'}`);
        continue;
      }
      [result.tree, repository] = await withEmptyTwin(store, result.tree, theirs);
    }
    const base = pair.base && (await openTwin(store, sides.base, pair.base));
    const twins = { base, ours: await openTwin(store, result.tree, repository), theirs };
    await new Transfer(target, pair, twins, result).run(message, !served.has(commonDir));
    served.add(commonDir);
  }
  return result;
}

class Transfer {
  private readonly target: History;
  private readonly workTree: string;
  private readonly base: Twin | undefined;
  private readonly ours: Twin;
  private readonly theirs: Twin;
  private readonly result: Transferred;
  private readonly receiver: Receiver;
  /** The receiver is the workspace. */
  private readonly isApply: boolean;

  constructor(target: History, pair: Pair, twins: { base?: Twin; ours: Twin; theirs: Twin }, result: Transferred) {
    this.target = target;
    this.workTree = pair.theirs.workTree;
    ({ base: this.base, ours: this.ours, theirs: this.theirs } = twins);
    this.result = result;
    this.receiver = new Receiver(target.store, this.ours, this.theirs);
    this.isApply = target.sandbox.task === undefined;
  }

  /** Only one work tree of a repository `ownsRefs`. */
  async run(message: string, ownsRefs: boolean): Promise<void> {
    const { base, ours, theirs, receiver, result, isApply, target } = this;
    const refs = ownsRefs ? this.changedRefs() : [];
    const indexes = await this.indexes();
    if (!indexes) return this.conflict('has an index that git cannot read');
    const restaged = changedPaths(indexes.base, indexes.theirs);
    const moves = theirs.head !== base?.head;
    const stash = ownsRefs ? theirs.refs.get('refs/stash') : undefined;
    const hasStash = isApply && stash !== undefined && ![base, ours].some((it) => it?.refs.get('refs/stash') === stash);
    if (hasStash) this.leave('the stash');
    if (!moves && refs.length + restaged.length === 0) return;
    const busy = [theirs, ...(moves ? [ours] : [])].find((twin) =>
      this.isBusy(twin, twin === ours ? indexes.ours : indexes.theirs),
    );
    if (busy)
      return this.conflict(
        `is in the middle of a merge or a rebase in ${(busy === ours) === isApply ? 'the workspace' : 'the task'}`,
      );
    const lock = locate(target.place, below(ours.repository.gitDir, 'index.lock'));
    if (isApply && untrusted.statAt(lock))
      return this.conflict(`is in use by git. If no git is running, delete ${lock}`);

    await receiver.open(isApply ? locate(target.place, below(ours.repository.commonDir, 'objects')) : undefined);
    if (base) {
      // The sender may have pruned the base's commit, and the base has it for sure.
      await theirs.shadow.addObjects({ alsoOf: base.shadow });
      // To list what the base had staged, git needs that commit too. Borrowing spares unpacking its objects twice.
      borrowObjects(base.shadow.scratch, [theirs.shadow.objectsDir]);
    }
    const blobs = restaged.flatMap((path) => blobOf(versionIn(indexes.theirs, path)));
    // A merge of the indexes needs what the base had staged, and the receiver may never have had that version.
    const replaced = changedPaths(indexes.base, indexes.ours);
    const earlier = await receiver.onlyInSender(replaced.flatMap((path) => blobOf(versionIn(indexes.base, path))));
    const commits = [base?.head, theirs.head, ...refs.map((ref) => resolveRef(theirs.refs, ref))];
    await receiver.fetch([...commits.flatMap((id) => id ?? []), ...blobs, ...earlier], isApply);
    const next = moves ? await this.nextHead() : { id: ours.head };
    if (!next) return;
    if (next.id && next.id !== ours.head) await this.moveHead(next.id);
    await this.moveRefs(refs);
    const staged = await this.stage(indexes, next.id);
    if (isApply) result.protected.push(...(await receiver.protectedPaths(staged, result.tree)));
    if (isApply && ours.head)
      for (const path of await receiver.committedPaths(ours.head)) result.committed.push(below(this.workTree, path));
    const needed = staged.flatMap(({ mode, id }) => blobOf(`${mode} ${id}`));
    result.tree = target.store.trees.with(result.tree, await receiver.finish(message, needed)) as Entry;
  }

  private async indexes(): Promise<Sides<Index> | undefined> {
    const base = (await this.base?.shadow.index()) ?? new Map();
    const [ours, theirs] = [await this.ours.shadow.index(), await this.theirs.shadow.index()];
    return ours && theirs && { base, ours, theirs };
  }

  private isBusy({ tree, repository }: Twin, index: Index): boolean {
    const has = (name: string): unknown => this.target.store.trees.at(tree, below(repository.gitDir, name));
    return IN_PROGRESS.some(has) || [...index.values()].some(({ stages }) => !stages[0]?.endsWith(' 0'));
  }

  /** `undefined` after a conflict. */
  private async nextHead(): Promise<{ id: string | undefined } | undefined> {
    const { git } = this.receiver;
    const base = this.base?.head;
    const [task, workspace] = this.isApply ? [this.theirs.head, this.ours.head] : [this.ours.head, this.theirs.head];
    const mismatch = await this.branchMismatch();
    if (mismatch) return void this.conflict(mismatch);
    if (task === base || task === workspace) return { id: workspace };
    if (!task || (base && !(await isAncestor(git, base, task))))
      return void this.conflict('has commits that the task has rewritten or left');
    const { trees } = this.target.store;
    const shared = new SharedWork(
      this.ours.shadow,
      (path) => trees.at(this.base?.tree, below(this.workTree, path))?.id,
    );
    const outcome = await replay(git, base, task, workspace, shared);
    for (const path of shared.overruled)
      this.result.notes.push(
        `The task has committed ${below(this.workTree, path)} as you once had it. Where your commits collide with that, they win.`,
      );
    if ('id' in outcome) return outcome;
    for (const { path, reason } of outcome.conflicts) this.conflict(reason, path);
    return undefined;
  }

  /** In words, if moving `HEAD` would put one of the user's branches into another. */
  private async branchMismatch(): Promise<string | undefined> {
    const { base, ours, theirs, receiver } = this;
    const [was, own, other] = [base, ours, theirs].map((it) => it && branchOf(it.refs));
    if (!was || !other || other === was || other === own) return undefined;
    const [began, sender] = [was, other].map(shortBranch);
    if (this.isApply)
      return [base, ours].every((it) => it?.refs.has(other))
        ? `is on your branch ${sender} in the task, and not in the workspace`
        : undefined;
    const keepsBase = !base?.head || !theirs.head || (await isAncestor(receiver.git, base.head, theirs.head));
    return keepsBase || !theirs.refs.has(was)
      ? undefined
      : `is on ${sender} in the workspace, which lacks commits of ${began}, where the task began. Switch back first`;
  }

  private async moveHead(id: string): Promise<void> {
    const { base, ours, receiver, result, workTree: repository } = this;
    receiver.setRef('HEAD', id);
    if (!this.isApply || !ours.head) return;
    result.commits.push(...(await commitsIn(ours.shadow, [id], [ours.head])).map((it) => ({ repository, ...it })));
    const [was, own] = [base && branchOf(base.refs), branchOf(ours.refs)];
    if (was && was !== own && ours.refs.has(was))
      result.notes.push(
        `The task began on ${shortBranch(was)}, and its commits go to ${own ? shortBranch(own) : 'a detached HEAD'}, where you are now.`,
      );
  }

  /** The task's own branch is not among them, since its commits go to the branch that the workspace is on. */
  private changedRefs(): string[] {
    const { base, ours, theirs, isApply } = this;
    const kinds = isApply ? /^refs\/(heads|tags)\// : /^refs\/(heads|tags|remotes)\//;
    const own = branchOf((isApply ? theirs : ours).refs);
    return [...theirs.refs]
      .filter(([ref, id]) => kinds.test(ref) && ref !== own && /^[0-9a-f]{40,64}$/.test(id))
      .flatMap(([ref, id]) => ([base, ours].some((it) => it?.refs.get(ref) === id) ? [] : [ref]));
  }

  /** An apply only adds a ref, or moves a branch forward. */
  private async moveRefs(refs: string[]): Promise<void> {
    const { base, ours, theirs, receiver, isApply } = this;
    const checkedOut = await receiver.checkedOut();
    // git would take a tag named like a branch, or a branch named like a remote's, in place of the other.
    const shortName = (ref: string): string => (isApply ? ref.replace(/^refs\/\w+\//, '') : ref);
    const clash = (one: string, other: string): boolean =>
      covers(one, other) || covers(other, one) || shortName(one) === shortName(other);
    for (const ref of refs) {
      const [id = '', old] = [theirs.refs.get(ref), ours.refs.get(ref)];
      const isSafe = old
        ? old === base?.refs.get(ref) &&
          (!isApply || (ref.startsWith('refs/heads/') && (await isAncestor(receiver.git, old, id))))
        : ![...ours.refs.keys()].some((other) => clash(ref, other));
      if (isSafe && !checkedOut.has(ref)) receiver.setRef(ref, id);
      else this.leave(refInWords(ref));
    }
  }

  private async stage(indexes: Sides<Index>, next: string | undefined): Promise<Brought[]> {
    const { base, ours, theirs, workTree } = this;
    const { trees } = this.target.store;
    const { changes, collisions, unstaged, overwritten } = await mergeIndexes({ base, ours, theirs }, next);
    for (const path of collisions) this.conflict('has staged changes that collide with new commits', path);
    const fileAt = (path: string): Entry | undefined => trees.at(theirs.tree, below(workTree, path));
    for (const path of unstaged) {
      // It may arrive unstaged, unless the sender's index alone has it: a discard or the next apply would then lose it.
      const [id] = blobOf(versionIn(indexes.theirs, path));
      if (id && id !== fileAt(path)?.id) this.conflict('has staged changes that collide', path);
    }
    for (const path of this.isApply ? overwritten : []) {
      const [id] = blobOf(versionIn(indexes.ours, path));
      if (id && id !== trees.at(ours.tree, below(workTree, path))?.id)
        this.result.notes.push(
          `This replaces your staged version of ${below(workTree, path)}, which differs from the file. sandy --undo brings it back.`,
        );
    }
    const isWithheld = (path: string): boolean =>
      fileAt(path)
        ? isSkipped(fileAt(path)) && !trees.at(this.result.tree, below(workTree, path))
        : indexes.theirs.get(path)?.skipsWorkTree === true;
    await ours.shadow.updateIndex(
      changes.map(({ path, mode, id }) => {
        const skipsWorkTree = indexes.ours.get(path)?.skipsWorkTree ?? isWithheld(path);
        return [path, Number(mode) === 0 ? undefined : { stages: [`${mode} ${id} 0`], skipsWorkTree }];
      }),
    );
    return changes;
  }

  private conflict(reason: string, path = ''): void {
    this.result.conflicts.push({ path: below(this.workTree, path), reason });
  }

  private leave(what: string): void {
    this.result.leftBehind.push(this.workTree ? `${what} of ${this.workTree}` : what);
  }
}

/** A submodule's commit lies in another repository. */
function blobOf(version: string | undefined): string[] {
  const [mode, id] = version?.split(' ') ?? [];
  return id && Number(mode) !== 0 && mode !== GITLINK ? [id] : [];
}
