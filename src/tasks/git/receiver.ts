// One repository that is to get commits from its twin: the workspace's from a task's, or the other way round.
import { createHash } from 'node:crypto';
import { createReadStream, fstatSync, openSync } from 'node:fs';
import { basename, posix } from 'node:path';
import type { Git } from '../../checkpoints/git/program.ts';
import { parseRawChanges } from '../../checkpoints/git/records.ts';
import { branchOf, type Refs, type Repository, refFiles, resolveRef } from '../../checkpoints/git/repositories.ts';
import { borrowObjects } from '../../checkpoints/git/scratch.ts';
import { Shadow } from '../../checkpoints/git/shadow.ts';
import { type Protected, whyProtected } from '../../checkpoints/protected.ts';
import type { CheckpointStore } from '../../checkpoints/store.ts';
import { below, type Entry, type Slot } from '../../checkpoints/trees.ts';
import { SandyError } from '../../shared/errors.ts';
import * as untrusted from '../../untrusted/index.ts';
import { refuseGitSpellings, spellsGit, unsafeResult } from '../hostile.ts';
import { importObjects, packRange, range } from './import.ts';

/** A repository as one tree has it. */
export interface Twin {
  tree: Entry;
  repository: Repository;
  shadow: Shadow;
  refs: Refs;
  head: string | undefined;
}

/** A path that a commit or the index brings. */
export interface Brought {
  path: string;
  mode: string;
  id: string;
}

export async function openTwin(store: CheckpointStore, tree: Entry, repository: Repository): Promise<Twin> {
  const shadow = await Shadow.of(store, tree, repository);
  const refs = await shadow.refs();
  return { tree, repository, shadow, refs, head: resolveRef(refs, 'HEAD') };
}

export class Receiver {
  readonly git: Git;
  private readonly store: CheckpointStore;
  private readonly ours: Twin;
  private readonly theirs: Twin;
  private readonly updates = new Map<string, string>();
  /** What its refs named before. */
  private known: string[] = [];

  constructor(store: CheckpointStore, ours: Twin, theirs: Twin) {
    this.store = store;
    this.ours = ours;
    this.theirs = theirs;
    this.git = ours.shadow.git;
  }

  /** `origin` is where its objects really lie, if its alternates may be followed. */
  async open(origin?: string): Promise<void> {
    const { ours, theirs, store } = this;
    for (const { tree, repository, shadow } of [ours, theirs]) {
      const objects = store.trees.entries(store.trees.at(tree, below(repository.commonDir, 'objects')));
      if (objects.some(([, { kind }]) => kind === 'large'))
        throw new SandyError(
          'limit_exceeded',
          'The history is too large for a checkpoint.',
          'Raise SANDY_CHECKPOINTS_SIZE.',
        );
      await shadow.addObjects();
    }
    await ours.shadow.addRefs();
    if (origin) await ours.shadow.addAlternates(origin);
    borrowObjects(theirs.shadow.scratch, [ours.shadow.objectsDir]);
    // Where history ends is the receiver's to say. The sender's word for it could hide commits from the checks.
    await theirs.shadow.addShallowOf(ours.shadow);
    this.known = await this.present([...ours.refs.keys()].flatMap((ref) => resolveRef(ours.refs, ref) ?? []));
  }

  /** Those of the objects that it has. */
  async present(ids: string[], git = this.git): Promise<string[]> {
    if (ids.length === 0) return [];
    const lines = await git.lines(['cat-file', '--batch-check=%(objectname)'], range([...new Set(ids)], []));
    return lines.filter((line) => !line.includes(' '));
  }

  /** Those of the objects that it lacks and the sender has. */
  async onlyInSender(ids: string[]): Promise<string[]> {
    const own = new Set(await this.present(ids));
    const lacking = ids.filter((id) => !own.has(id));
    return this.present(lacking, this.theirs.shadow.git);
  }

  fetch(tips: string[], isHostile: boolean): Promise<void> {
    return importObjects([this.theirs.shadow, this.ours.shadow], tips, this.known, isHostile);
  }

  /** The branches that a work tree of it has checked out. */
  async checkedOut(): Promise<Set<string | undefined>> {
    const { trees } = this.store;
    const { tree, repository, refs } = this.ours;
    const common = trees.at(tree, repository.commonDir);
    const branches = new Set([branchOf(refs)]);
    for (const gitDir of [common, ...trees.list(trees.at(common, 'worktrees')).values()])
      branches.add(branchOf(await refFiles(this.store, gitDir)));
    return branches;
  }

  setRef(ref: string, id: string): void {
    this.updates.set(ref, id);
  }

  /** The paths that the new commits change, and those that its `HEAD` gains over `head`. */
  async committedPaths(head: string): Promise<string[]> {
    const next = this.updates.get('HEAD');
    const gained = await this.changedBy(range(next ? [next] : [], [head]), '--no-merges');
    const fresh = await this.changedBy(range([...this.updates.values()], this.known), '--no-merges');
    return [...gained, ...fresh].map(({ path }) => path);
  }

  /** What the new commits and `staged` hold that guards would have kept out. `files` is the work tree that goes with them. */
  async protectedPaths(staged: Brought[], files: Entry): Promise<Protected> {
    const { store } = this;
    const brought = [...(await this.changedBy(range([...this.updates.values()], this.known))), ...staged];
    refuseGitSpellings(brought.map(({ path }) => path));
    const found: Protected = [];
    for (const { path: own, mode, id } of brought) {
      const path = below(this.ours.repository.workTree, own);
      // One that is in the work tree too is judged there, where its whole chain can be followed.
      const isUnseenLink = mode === '120000' && store.trees.at(files, path)?.id !== id;
      const reason = whyProtected(path) ?? (isUnseenLink ? await this.whyLinkIsRisky(path, id) : undefined);
      if (reason) found.push({ path, reason: `${reason}, and changes in git` });
    }
    return found;
  }

  /** The changes to its git directory. `blobs` are what its index needs. */
  async finish(message: string, blobs: string[] = []): Promise<[string, Slot][]> {
    const { git, store } = this;
    const { shadow, repository } = this.ours;
    for (const [ref, id] of this.updates) {
      const { status, stderr } = await git.attempt(['update-ref', '-m', message, ref, id]);
      if (status !== 0) throw unsafeResult(`has the ref ${ref}, which git refuses (${stderr.trim().slice(0, 200)})`);
    }
    const changes = await shadow.changes();
    const pack = await packRange(git, [...this.updates.values(), ...blobs], this.known, store.scratchFolder());
    for (const file of pack ? [`${pack}.pack`, `${pack}.idx`] : []) {
      const descriptor = openSync(file, 'r');
      const content = await store.objects.addFile({ descriptor, size: fstatSync(descriptor).size });
      changes.push([
        below(repository.commonDir, `objects/pack/${basename(file)}`),
        { kind: 'file', mode: 0o444, ...content },
      ]);
    }
    return [...changes, ...(await this.lfsObjects())];
  }

  private async changedBy(revisions: string, ...filters: string[]): Promise<Brought[]> {
    const commits = await this.git.run(['rev-list', ...filters, '--stdin'], revisions);
    const format = ['-r', '-m', '--root', '-z', '--raw', '--no-renames'];
    return parseRawChanges(await this.git.run(['diff-tree', '--stdin', ...format], commits));
  }

  private async whyLinkIsRisky(path: string, id: string): Promise<string | undefined> {
    const text = untrusted.decodePath(await this.git.run(['cat-file', 'blob', id])).slice(0, 500);
    const names = posix.join(posix.dirname(path), text).split('/');
    return text.startsWith('/') || names[0] === '..' || names.some(spellsGit) ? `is a symlink to ${text}` : undefined;
  }

  /** The content of Git LFS pointers that only the sender has, if it is what its name says. */
  private async lfsObjects(): Promise<[string, Slot][]> {
    const { trees, objects } = this.store;
    const [own, other] = [this.ours, this.theirs].map(({ tree, repository }) =>
      trees.at(tree, below(repository.commonDir, 'lfs/objects')),
    );
    const found: [string, Slot][] = [];
    for (const [path, had, entry] of trees.differences(own, other)) {
      if (had || entry?.kind !== 'file') continue;
      const [hash, large] = [createHash('sha256'), objects.pathOf(entry)];
      for await (const chunk of large ? createReadStream(large) : [await objects.read(entry)]) hash.update(chunk);
      const oid = hash.digest('hex');
      if (path === `${oid.slice(0, 2)}/${oid.slice(2, 4)}/${oid}`)
        found.push([below(this.ours.repository.commonDir, `lfs/objects/${path}`), { ...entry, mode: 0o644 }]);
    }
    return found;
  }
}
