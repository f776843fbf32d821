import type { Dirent } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { unless } from '../../shared/errors.ts';
import { isWithin } from '../../shared/paths.ts';
import { printable } from '../../shared/text.ts';
import type { Baseline } from '../../store/schemas/baseline.ts';
import type { Guards } from '../../store/schemas/guards.ts';
import * as untrusted from '../../untrusted/index.ts';
import type { GitSetting } from '../../workspace/git/config.ts';
import {
  claimedWorkTree,
  commonFolderOf,
  gitFolderOf,
  innerGitFolders,
  isDotGit,
  isGitFolder,
  isHead,
  isWorktreeOf,
  pointerTo,
} from '../../workspace/git/folders.ts';
import { isHarmless } from '../git/harmless.ts';
import { isPackageFolder, KERNEL_FOLDERS } from '../scan.ts';
import { identityOf } from './baseline.ts';
import type { Quarantine } from './quarantine.ts';

const FOLDERS_PER_TURN = 200;

export interface SweepContext {
  guards: Guards;
  baseline: Baseline;
  quarantine: Quarantine;
  isAfterSandboxEnded(path: string): boolean;
  tell(text: string): void;
}

/** What a sweep has found. */
export interface Findings {
  gitFolders: string[];
  workTrees: string[];
  entries: string[];
  links: string[];
}

type Search = Omit<Findings, 'gitFolders'> & { met: Set<string>; picks(name: string): boolean };

/**
 * Finds the repositories that were not there at launch, and quarantines their hooks and the settings that run programs.
 */
export class NewRepositories {
  private readonly context: SweepContext;
  private readonly closed: Set<string>;
  private readonly mounted: Set<string | undefined>;

  constructor(context: SweepContext) {
    const { masked, readOnly, copied } = context.guards;
    this.context = context;
    this.mounted = new Set(readOnly.flatMap(({ path }) => context.baseline.mounted[path]?.identity ?? []));
    this.closed = new Set([...KERNEL_FOLDERS, ...copied, ...[...masked, ...readOnly].map(({ path }) => path)]);
  }

  /**
   * Searches all that the sandbox can write. To spare a second walk, it also collects the entries whose names `picks`
   * accepts.
   */
  async sweep(picks: (name: string) => boolean): Promise<Findings> {
    const { roots, gitFolders } = this.context.guards;
    const met = new Set<string>();
    for (const folder of gitFolders) this.visit(folder, met);
    const tops = roots.filter((root) => !roots.some((other) => other !== root && isWithin(other, root)));
    const search: Search = { met, picks, workTrees: [], entries: [], links: [] };
    for (const top of tops) await this.search(top, search);
    return { gitFolders: [...met], workTrees: search.workTrees, entries: search.entries, links: search.links };
  }

  /** Whether git may find a hook in it. */
  hasHooks(folder: string, counts: (path: string) => boolean = () => true): boolean {
    const entries = untrusted.entriesAt(folder);
    if (!entries || entries.length >= 100_000) return counts(folder);
    // No hook has a dot in its name, so samples are inert.
    return entries.some(({ name }) => !name.includes('.') && counts(join(folder, name)));
  }

  /**
   * With a `HEAD`, `objects` and `refs` at its top, git takes a work tree for a bare repository once its `.git` is
   * damaged.
   */
  checkRoot(root: string): void {
    const { guards, quarantine } = this.context;
    if (guards.gitFolders.includes(root) || !guards.workTrees.includes(root) || !isGitFolder(root)) return;
    if (this.context.isAfterSandboxEnded(join(root, 'HEAD'))) return;
    quarantine.setAside(join(root, 'HEAD'), 'would make git on the host take this folder for a repository of its own');
  }

  private async search(top: string, search: Search): Promise<void> {
    const { met, picks } = search;
    // Loose objects are many folders, and git takes no work tree from below a `.git`.
    const enters = (name: string, parent: string): boolean =>
      !isDotGit(name) && !this.closed.has(parent === '/' ? `/${name}` : `${parent}/${name}`);
    let count = 0;
    for (const { folder, entries } of untrusted.walk(top, enters)) {
      if (++count % FOLDERS_PER_TURN === 0) await setImmediate();
      if (!entries && this.makeListable(folder)) await this.search(folder, search);
      for (const entry of entries ?? []) {
        if (entry.isSymbolicLink()) search.links.push(join(folder, entry.name));
        if (picks(entry.name)) search.entries.push(join(folder, entry.name));
        if (isDotGit(entry.name)) {
          search.workTrees.push(folder);
          this.checkWorkTree(folder, met);
        } else if (isHead(entry)) {
          this.checkRoot(folder);
          if (isGitFolder(folder)) this.visit(folder, met);
        }
      }
    }
  }

  /**
   * Restores the permissions of a directory that the agent made unlistable, since git can still pass through it. True
   * if it can be listed now.
   */
  private makeListable(folder: string): boolean {
    const isMangled = folder.includes('\ufffd');
    if (!this.isFresh(isMangled ? dirname(folder) : folder)) return false;
    if (!isMangled && untrusted.statAt(folder)?.uid !== process.getuid?.()) return false;
    if (
      !isMangled &&
      unless(['EACCES'], () => untrusted.unlockFolder('/', folder.slice(1))) &&
      untrusted.entriesAt(folder)
    )
      return true;
    this.context.tell(printable(`${folder} cannot be searched for new repositories. Look before you run git here.`));
    return false;
  }

  private checkWorkTree(workTree: string, met: Set<string>): void {
    const { guards, quarantine } = this.context;
    const entry = join(workTree, '.git');
    const isKnown = guards.workTrees.includes(workTree);
    const isFolder = untrusted.statAt(entry)?.kind === 'folder';
    if (this.context.isAfterSandboxEnded(entry) || (!isFolder && (this.isOldPackage(entry) || this.wasMoved(entry))))
      return;
    const named = isFolder ? entry : gitFolderOf(workTree)?.path;
    if (!isFolder && !isKnown && !(named && this.mayName(workTree, named))) {
      quarantine.setAside(entry, 'is new, and sends git on the host to a folder that sandy cannot vouch for');
      return;
    }
    if (!named || !this.reaches(named)) return;
    this.visit(named, met, !isFolder);
    if (isKnown || !guards.gitFolders.includes(commonFolderOf(named)?.path ?? named)) return;
    for (const name of guards.relativeHooks) {
      const { path, links } = untrusted.follow(workTree, name);
      const hooks = links[0]?.path ?? path;
      // Husky's stubs in `_` run the scripts beside that folder.
      const scripts = basename(name) === '_' ? dirname(name) : name;
      if (
        !isWithin(workTree, hooks) ||
        !untrusted.statAt(hooks) ||
        (links.length === 0 && this.isProtectedCopy(workTree, scripts))
      )
        continue;
      quarantine.setAside(hooks, 'holds hooks of a new worktree that differ from the protected ones');
    }
  }

  /** Whether each file in this folder of a new worktree is also in the read-only folder of an old one, byte for byte. */
  private isProtectedCopy(workTree: string, folder: string): boolean {
    const { workTrees, readOnly } = this.context.guards;
    const originals = workTrees
      .map((tree) => join(tree, folder))
      .filter((it) => readOnly.some(({ path }) => isWithin(path, it)));
    const top = join(workTree, folder);
    if (untrusted.statAt(top)?.kind !== 'folder') return false;
    for (const { folder: parent, entries } of untrusted.walk(top)) {
      const isSame = (entry: Dirent): boolean => {
        const path = join(parent, entry.name);
        const twins = originals.map((original) => join(original, relative(top, path)));
        const isTwin = (twin: string): boolean =>
          untrusted.statAt(twin)?.size === untrusted.statAt(path)?.size &&
          untrusted.fingerprint(untrusted.contentAt(twin)) === untrusted.fingerprint(untrusted.contentAt(path));
        return entry.isDirectory() || (entry.isFile() && twins.some(isTwin));
      };
      if (!entries?.every(isSame)) return false;
    }
    return true;
  }

  /** Whether it is safe for a new `.git` file or symlink to point at this directory. */
  private mayName(workTree: string, folder: string): boolean {
    const { bareFolders, gitFolders, roots } = this.context.guards;
    const namesItInTurn = claimedWorkTree(folder) === workTree;
    // `git worktree add` writes the path that it sees inside, where the host has nothing.
    if (!this.reaches(folder)) return untrusted.statAt(folder) ? namesItInTurn : /\/worktrees\/[^/]+$/.test(folder);
    // A clone can bring a bare layout with any config in it.
    if (bareFolders.some((bare) => isWithin(bare, folder) && !roots.includes(bare))) return false;
    return namesItInTurn || !gitFolders.includes(folder);
  }

  private visit(top: string, met: Set<string>, isNewlyNamed = false): void {
    if (met.has(top) && !isNewlyNamed) return;
    if (!untrusted.entriesAt(top) && untrusted.statAt(top)) this.makeListable(top);
    for (const folder of [top, ...innerGitFolders(top)]) {
      met.add(folder);
      if (!this.context.guards.gitFolders.includes(folder)) this.neutralise(folder, isNewlyNamed);
    }
  }

  private neutralise(folder: string, isNewlyNamed: boolean): void {
    const { quarantine } = this.context;
    if (this.context.isAfterSandboxEnded(folder)) return;
    const isSuspect = (path: string): boolean =>
      untrusted.statAt(path) !== undefined &&
      !this.wasMoved(path) &&
      (isNewlyNamed || !this.isOldPackage(folder) || this.isFresh(path));
    const [commondir, hooks] = [join(folder, 'commondir'), join(folder, 'hooks')];
    const common = commonFolderOf(folder)?.path;
    if (isSuspect(commondir) && !(common && isWorktreeOf(common, folder) && isGitFolder(common))) {
      quarantine.setAside(commondir, 'would make git on the host read its config from elsewhere');
    } else if (common && isNewlyNamed && !this.context.guards.gitFolders.includes(common))
      this.neutralise(common, true);
    const keeps = (setting: GitSetting): boolean =>
      setting[0] === 'core.worktree' ? this.reaches(pointerTo(folder, setting[1])?.path ?? '') : isHarmless(setting);
    for (const config of ['config', 'config.worktree'].map((name) => join(folder, name))) {
      if (isSuspect(config) && untrusted.statAt(config)?.kind !== 'folder') quarantine.filterConfig(config, keeps);
    }
    if (this.hasHooks(hooks, isSuspect)) {
      quarantine.setAside(hooks, 'holds hooks in a new repository, which git on the host would run');
    }
  }

  /** It was read-only at launch and is unchanged, so the host has moved its repository, which the agent cannot. */
  private wasMoved(path: string): boolean {
    return !this.isFresh(path) && [path, dirname(path)].some((it) => this.mounted.has(identityOf(it)));
  }

  /** The launch does not look among installed packages, so there only the time tells what is new. */
  private isOldPackage(path: string): boolean {
    const root = this.context.guards.roots.find((it) => isWithin(it, path)) ?? '/';
    return relative(root, path).split('/').some(isPackageFolder) && !this.isFresh(path);
  }

  /** Whether it has changed since the launch. The agent cannot forge that, since no process can set a ctime. */
  private isFresh(path: string): boolean {
    return (untrusted.statAt(path)?.ctimeMs ?? Number.POSITIVE_INFINITY) >= this.context.baseline.startedMs;
  }

  private reaches(path: string): boolean {
    return this.context.guards.roots.some((root) => isWithin(root, path));
  }
}
