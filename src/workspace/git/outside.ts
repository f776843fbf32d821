import { resolve } from 'node:path';
import { isWithin } from '../../shared/paths.ts';
import type { Workspace } from '../identity.ts';
import { claimedWorkTree, commonFolderOf, gitFolderOf, isGitFolder, isWorktreeOf } from './folders.ts';

/** A folder or file of the host, and where the sandbox sees it. */
export interface Share {
  source: string;
  target: string;
  readOnly?: boolean;
}

export interface OutsideGit {
  /** Each target is where the `.git` or `commondir` file points when it is read inside the sandbox. */
  shares: Share[];
  /**
   * The outside directories name this workspace as their work tree. The agent cannot forge that, so no approval is
   * needed.
   */
  pointsBack: boolean;
}

/** The git folders that a linked worktree or a submodule needs from outside the workspace. */
export function outsideGit({ path, sandboxPath }: Pick<Workspace, 'path' | 'sandboxPath'>): OutsideGit {
  const own = gitFolderOf(path);
  if (!own || !isGitFolder(own.path)) return { shares: [], pointsBack: true };
  const ownShare = { source: own.path, target: resolve(sandboxPath, own.text) };
  const isOutside = ({ source }: Share): boolean => !isWithin(path, source);
  const claimsUs = isOutside(ownShare) && claimedWorkTree(own.path) === path;
  const common = commonFolderOf(own.path);
  if (!common || !isGitFolder(common.path)) return { shares: [ownShare].filter(isOutside), pointsBack: claimsUs };
  const commonShare = { source: common.path, target: resolve(ownShare.target, common.text) };
  return {
    shares: [commonShare, ownShare].filter(isOutside),
    pointsBack: claimsUs && isWorktreeOf(common.path, own.path),
  };
}
