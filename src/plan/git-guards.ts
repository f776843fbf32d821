// What the sandbox's `git` wrapper needs: which paths of each work tree are guarded, and private room in its git directory.

import { join, relative } from 'node:path';
import type { ProtectionFacts } from '../facts/protection.ts';
import { GIT_GUARDS_FILE, GIT_ORIGINALS, GIT_STATE, type GitGuards, type GuardedTree } from '../shared/git/guards.ts';
import type { Mount } from '../shared/mounts.ts';
import { isWithin } from '../shared/paths.ts';
import { STATE_DIRS, sandboxDir } from '../store/layout.ts';
import { gitFilePath } from './git-defaults.ts';
import type { PlanInput } from './index.ts';

const PRIVATE_BYTES = 16 << 20;

/** `inside` gives a host's path as the sandbox has it, if it does. */
export function gitGuardMounts(
  { facts }: PlanInput,
  protection: ProtectionFacts,
  inside: (path: string) => string | undefined,
): Mount[] {
  const { guards, repositories, generatedHooks, git } = protection;
  const mounts: Mount[] = [];
  const covers = [...guards.masked.map(({ path }) => path), ...guards.copied, ...overlayPaths(protection)];
  const isOpen = (path: string): boolean => inside(path) !== undefined && !covers.some((it) => isWithin(it, path));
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
      const lists = guardedIn(workTree, protection);
      const present = [lists.readOnly, lists.hidden, lists.overlays].flat();
      if (present.length === 0 && !guards.roots.includes(workTree)) return [];
      const tree = { workTree: inside(workTree) ?? '', gitDir: inside(gitDir) ?? '', ...lists };
      if (isInfoFree) return [tree];
      const originalInfo = hasInfo ? original(join(gitDir, 'info')) : undefined;
      privateFolder(join(gitDir, 'info'));
      return [{ ...tree, hasPrivateInfo: true, originalInfo }];
    });
  const copies = generatedHooks
    .filter((folder) => isOpen(folder) && !covers.some((it) => isWithin(folder, it)))
    .map((folder) => ({ original: original(folder), path: privateFolder(folder) }));
  const hasReadOnlyConfig = (gitDir: string): boolean =>
    guards.readOnly.some(({ path }) => path === join(gitDir, 'config'));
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
  // With an empty first line the wrapper hands every command to the real git, as a task's copy needs no help.
  const isGuarded = facts.sandbox.task === undefined || trees.length + wrapper.gitDirs.length > 0;
  const content = `${isGuarded ? ['guarded', ...flags].join(' ') : ''}\n${JSON.stringify(wrapper)}\n`;
  return [...mounts, { kind: 'file', role: 'generated', target: GIT_GUARDS_FILE, content }];
}

function overlayPaths({ guards }: ProtectionFacts): string[] {
  return (guards.overlays ?? []).map(({ path }) => path);
}

/** The guarded paths of this work tree, without those in a nested work tree or in a git directory. */
function guardedIn(workTree: string, protection: ProtectionFacts): Omit<GuardedTree, 'workTree' | 'gitDir'> {
  const { guards, venv } = protection;
  const others = [
    join(workTree, '.git'),
    ...[...guards.gitFolders, ...guards.workTrees].filter((it) => it !== workTree && isWithin(workTree, it)),
  ];
  const own = (paths: string[]): string[] => [
    ...new Set(
      paths
        .filter((path) => path !== workTree && isWithin(workTree, path) && !others.some((it) => isWithin(it, path)))
        .map((path) => relative(workTree, path)),
    ),
  ];
  const pathsOf = (list: { path: string }[]): string[] => list.map(({ path }) => path);
  return {
    readOnly: own([...pathsOf(guards.readOnly), ...pathsOf(guards.links), ...guards.copied]),
    links: own(pathsOf(guards.links)),
    hidden: own(pathsOf(guards.masked)),
    absent: own(pathsOf(guards.absent)),
    overlays: own(overlayPaths(protection)),
    ownFolders: own(venv ? [venv.path] : []),
  };
}
