// What the sandbox's `git` wrapper needs: which paths of each work tree are guarded, and private room in its git directory.

import { join, relative } from 'node:path';
import type { ProtectionFacts } from '../facts/protection.ts';
import { GIT_GUARDS_FILE, GIT_ORIGINALS, GIT_STATE, type GitGuards, type GuardedTree } from '../shared/git/guards.ts';
import type { Mount } from '../shared/mounts.ts';
import { foldersAbove, isWithin, isWithinAny } from '../shared/paths.ts';
import { STATE_DIRS, sandboxDir } from '../store/layout.ts';
import { gitFilePath } from './git-defaults.ts';
import type { PlanInput } from './index.ts';

type GuardLists = Omit<GuardedTree, 'workTree' | 'gitDir'>;

const PRIVATE_BYTES = 16 << 20;

/** `inside` gives a host's path as the sandbox has it, if it does. */
export function gitGuardMounts(
  { facts }: PlanInput,
  protection: ProtectionFacts,
  inside: (path: string) => string | undefined,
): Mount[] {
  const { guards, repositories, generatedHooks, git } = protection;
  const mounts: Mount[] = [];
  const covers = new Set([...pathsOf(guards.masked), ...guards.copied, ...pathsOf(guards.overlays)]);
  const guardedIn = guardsByWorkTree(protection);
  const isOpen = (path: string): boolean => inside(path) !== undefined && !isWithinAny(covers, path);
  const original = (source: string): string => {
    const target = `${GIT_ORIGINALS}/${mounts.length}`;
    mounts.push({ kind: 'bind', role: 'guard', source, target, readOnly: true, create: 'folder' });
    return target;
  };
  const privateFolder = (path: string): string => {
    const target = inside(path) ?? path;
    mounts.push({ kind: 'tmpfs', role: 'guard', target, sizeBytes: PRIVATE_BYTES });
    return target;
  };

  const trees = repositories
    .filter(({ workTree, gitDir }) => isOpen(workTree) && isOpen(gitDir))
    .flatMap(({ workTree, gitDir, hasInfo, isInfoFree }): GuardedTree[] => {
      const lists = guardedIn(workTree);
      const present = [lists.readOnly, lists.hidden, lists.overlays].flat();
      if (present.length === 0 && !guards.roots.includes(workTree)) return [];
      const tree = { workTree: inside(workTree) ?? '', gitDir: inside(gitDir) ?? '', ...lists };
      if (isInfoFree) return [tree];
      const originalInfo = hasInfo ? original(join(gitDir, 'info')) : undefined;
      privateFolder(join(gitDir, 'info'));
      return [{ ...tree, hasPrivateInfo: true, originalInfo }];
    });
  const copies = generatedHooks
    .filter((folder) => isOpen(folder) && ![...covers].some((it) => isWithin(folder, it)))
    .map((folder) => ({ original: original(folder), path: privateFolder(folder) }));
  const readOnly = new Set(pathsOf(guards.readOnly));
  const hasReadOnlyConfig = (gitDir: string): boolean => readOnly.has(join(gitDir, 'config'));
  const wrapper: GitGuards = {
    trees,
    copies,
    files: Object.fromEntries(git.files.map(({ key, text }) => [gitFilePath(key), text])),
    gitDirs: guards.gitFolders.filter(hasReadOnlyConfig).flatMap((gitDir) => inside(gitDir) ?? []),
    roots: [...new Set([facts.workspace.path, ...guards.roots])].flatMap((root) => inside(root) ?? []),
    relativeHooks: [...new Set(guards.relativeHooks.map((hooks) => join(hooks, '.').replace(/\/$/, '')))].filter(
      (it) => !/^\.(\.|git)?(\/|$)/.test(it),
    ),
    checksFormat: git.hasExtensions,
  };
  if (wrapper.gitDirs.length > 0) {
    const source = join(sandboxDir(facts.home, facts.sandbox.id), STATE_DIRS.git);
    mounts.push({ kind: 'bind', role: 'state', source, target: GIT_STATE, readOnly: false, create: 'folder' });
  }
  const flags = (['overlays', 'hidden', 'links'] as const).filter((kind) =>
    trees.some((tree) => tree[kind].length > 0),
  );
  // With an empty first line the wrapper looks only at `git worktree`, as a task's copy needs no other help.
  const isGuarded = facts.sandbox.task === undefined || trees.length + wrapper.gitDirs.length > 0;
  const content = `${isGuarded ? ['guarded', ...flags].join(' ') : ''}\n${JSON.stringify(wrapper)}\n`;
  return [...mounts, { kind: 'file', role: 'generated', target: GIT_GUARDS_FILE, content }];
}

function pathsOf(list: { path: string }[] = []): string[] {
  return list.map(({ path }) => path);
}

/** Gives the guarded paths of a work tree, without those in a nested work tree or in a git directory. */
function guardsByWorkTree({ guards, venv }: ProtectionFacts): (workTree: string) => GuardLists {
  const bounds = new Set([...guards.gitFolders, ...guards.workTrees.flatMap((tree) => [tree, join(tree, '.git')])]);
  const byOwner = (paths: string[]): ((workTree: string) => string[]) => {
    const lists = new Map<string, string[]>();
    for (const path of new Set(paths)) {
      const owner = bounds.has(path) ? undefined : foldersAbove(path).find((folder) => bounds.has(folder));
      if (owner)
        lists
          .set(owner, lists.get(owner) ?? [])
          .get(owner)
          ?.push(relative(owner, path));
    }
    return (workTree) => lists.get(workTree) ?? [];
  };
  const readOnly = byOwner([...pathsOf(guards.readOnly), ...pathsOf(guards.links), ...guards.copied]);
  const links = byOwner(pathsOf(guards.links));
  const hidden = byOwner(pathsOf(guards.masked));
  const absent = byOwner(pathsOf(guards.absent));
  const overlays = byOwner(pathsOf(guards.overlays));
  const ownFolders = byOwner(venv ? [venv.path] : []);
  return (workTree) => ({
    readOnly: readOnly(workTree),
    links: links(workTree),
    hidden: hidden(workTree),
    absent: absent(workTree),
    overlays: overlays(workTree),
    ownFolders: ownFolders(workTree),
  });
}
