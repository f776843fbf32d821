import { basename, dirname, join } from 'node:path';
import { SandyError } from '../../shared/errors.ts';
import { expandTilde, isWithin } from '../../shared/paths.ts';
import * as untrusted from '../../untrusted/index.ts';
import { type GitConfig, type GitSetting, readGitConfig, valuesOf } from '../../workspace/git/config.ts';
import {
  claimedWorkTree,
  commonFolderOf,
  gitFolderOf,
  innerGitFolders,
  isWorktreeOf,
} from '../../workspace/git/folders.ts';
import type { Workspace } from '../../workspace/identity.ts';
import { mappedPath } from '../../workspace/placement.ts';
import type { GuardList } from '../guards.ts';
import type { Scan } from '../scan.ts';

export interface GitContext {
  workspace: Pick<Workspace, 'path'>;
  userHome: string;
  host: GitConfig;
}

/** Each repository takes several mounts, and engines allow a few thousand. */
const MAX_REPOSITORIES = 400;

/**
 * Guards every config and hook through which the host's git could run a program. Returns the settings of the
 * workspace's own repository.
 */
export function protectRepositories(list: GuardList, scans: Scan[], context: GitContext): GitSetting[] {
  const { workspace, host } = context;
  const [workTrees, bareFolders] = [distinct(scans, 'workTrees'), distinct(scans, 'bareFolders')];
  if (workTrees.length + bareFolders.length > MAX_REPOSITORIES) {
    throw new SandyError(
      'limit_exceeded',
      `The workspace holds over ${MAX_REPOSITORIES} git repositories, more than sandy can protect.`,
      'Run sandy in a folder further down, or hide some with SANDY_HIDE.',
    );
  }
  protectConfig(list, host);
  list.guards.workTrees.push(...workTrees);
  // A repository above the workspace can keep its hooks or included files in it.
  const settings = [...workTrees, ...enclosingWorkTrees(workspace.path)].map((tree) =>
    protectWorkTree(list, tree, context),
  );
  for (const folder of bareFolders.filter((it) => !list.guards.gitFolders.includes(it))) {
    list.guards.bareFolders.push(folder);
    protectGitFolder(list, folder, context);
  }
  const nearest = workTrees.includes(workspace.path) ? workspace.path : enclosingWorkTrees(workspace.path)[0];
  return settings[workTrees.indexOf(nearest ?? '')] ?? [];
}

/** A mount can hold the workspace, so one tree may be scanned twice. */
function distinct(scans: Scan[], kind: 'workTrees' | 'bareFolders'): string[] {
  return [...new Set(scans.flatMap((scan) => scan[kind]))];
}

function enclosingWorkTrees(folder: string): string[] {
  const parent = dirname(folder);
  if (parent === folder) return [];
  return untrusted.follow(parent, '.git').kind ? [parent] : enclosingWorkTrees(parent);
}

function protectWorkTree(list: GuardList, workTree: string, context: GitContext): GitSetting[] {
  if (list.pinPath(workTree, '.git').kind === 'file') list.protect(workTree, '.git', 'runs');
  list.protect(workTree, '.gitmodules');
  const own = gitFolderOf(workTree);
  if (!own) return [];
  list.pinPath(workTree, own.text);
  const common = commonFolderOf(own.path)?.path ?? own.path;
  for (const folder of [common, own.path]) protectGitFolder(list, folder, context);

  const config = readGitConfig([join(common, 'config'), join(own.path, 'config.worktree')], context.userHome);
  protectConfig(list, config);
  for (const value of valuesOf([...context.host.settings, ...config.settings], 'core.hookspath')) {
    const hooks = expandTilde(value, context.userHome);
    list.protect(workTree, hooks, 'runs');
    if (!hooks.startsWith('/')) list.guards.relativeHooks.push(hooks);
    // Husky's stubs in `.husky/_` run the scripts beside that folder.
    if (basename(hooks) === '_') list.protect(workTree, dirname(hooks), 'report');
  }
  return config.settings;
}

function protectConfig(list: GuardList, { files, partlyRead }: GitConfig): void {
  for (const file of files) list.protect('/', file, 'config');
  for (const file of partlyRead) {
    list.warn(
      `sandy cannot read all of ${file}, so hooks and includes that it names may be writable. ` +
        'Keep it readable, well formed and under 1 MiB, with fewer than 100 includes.',
    );
  }
}

function protectGitFolder(list: GuardList, top: string, { workspace, userHome }: GitContext): void {
  const { gitFolders } = list.guards;
  if (!list.reaches(top) || gitFolders.includes(top) || untrusted.follow('/', top).kind !== 'folder') return;
  const ownFolder = gitFolderOf(workspace.path)?.path;
  for (const folder of [top, ...innerGitFolders(top)].filter((it) => !gitFolders.includes(it))) {
    gitFolders.push(folder);
    list.pin(folder);
    const common = commonFolderOf(folder);
    const isRecord = common !== undefined && isWorktreeOf(common.path, folder);
    // A worktree that the sandbox can write stays usable. One that was made under the mapped path names that path.
    const isUsable = (tree = '/'): boolean =>
      list.reaches(tree) || isWithin(mappedPath(workspace.path, userHome), tree);
    if (isRecord && folder !== ownFolder && !isUsable(claimedWorkTree(folder))) list.protect(folder, '.', 'runs');
    if (common) list.pinPath(folder, common.text);
    list.protect(folder, 'commondir', 'runs');
    list.protect(folder, 'gitdir');
    const configs = ['config.worktree', ...(common ? [] : ['config'])].map((name) => join(folder, name));
    protectConfig(list, readGitConfig(configs, userHome));
    if (common) continue;
    list.protect(folder, 'hooks', 'runs');
    list.protect(folder, 'info');
  }
}
