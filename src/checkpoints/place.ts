import { join, relative } from 'node:path';
import { SandyError } from '../shared/errors.ts';
import { isWithin } from '../shared/paths.ts';
import { printable } from '../shared/text.ts';
import type { SandboxIdentity } from '../store/identity.ts';
import { STATE_DIRS, sandboxDir } from '../store/layout.ts';
import type { OutsideGitFolder } from '../store/schemas/checkpoints.ts';
import * as untrusted from '../untrusted/index.ts';
import { outsideGit } from '../workspace/git/outside.ts';
import { covers, OUTSIDE } from './trees.ts';

/** The directories that one sandbox's checkpoints are of: the workspace, or a task's copy of it. */
export interface Place {
  /** The sandbox's. */
  id: string;
  /** The path by which files in it refer to it. */
  workspace: string;
  root: string;
  outside: (OutsideGitFolder & { root: string }) | undefined;
}

/** `known` is the git directory outside that earlier checkpoints had. */
export function placeFor(home: string, { id, workspace, task }: SandboxIdentity, known?: OutsideGitFolder): Place {
  if (task !== undefined) {
    const [root, git] = [STATE_DIRS.copy, STATE_DIRS.gitCopy].map((name) => join(sandboxDir(home, id), name));
    return { id, workspace, root: root ?? '', outside: known && { ...known, root: git ?? '' } };
  }
  // An agent can delete or spoil the `.git` file, and what it pointed to is still what has to be restored.
  const isLost = known && untrusted.statAt(known.path) && untrusted.statAt(join(workspace, '.git'))?.kind !== 'folder';
  const outside = verifiedOutside(home, workspace) ?? (isLost ? known : undefined);
  return { id, workspace, root: workspace, outside: outside && { ...outside, root: outside.path } };
}

/** A path of a tree, as a trusted root and a path below it. */
export function split({ root, outside }: Place, path: string): [root: string, path: string] {
  return outside && covers(OUTSIDE, path) ? [outside.root, path.slice(OUTSIDE.length + 1)] : [root, path];
}

export function locate(place: Place, path: string): string {
  const [root, rest] = split(place, path);
  return rest ? `${root}/${rest}` : root;
}

/** The path in a tree for an absolute one, as a `.git` file or a symlink would spell it. */
export function pathInTree({ workspace, outside }: Place, path: string): string | undefined {
  if (isWithin(workspace, path)) return relative(workspace, path);
  return outside && isWithin(outside.path, path) ? OUTSIDE + path.slice(outside.path.length) : undefined;
}

/** For a path that the operator has named. */
export function pathInWorkspace(workspace: string, path: string): string {
  if (isWithin(workspace, path)) return relative(workspace, path);
  throw new SandyError(
    'invalid_argument',
    `${printable(path)} is not in ${workspace}.`,
    'Name a path of the workspace.',
  );
}

/** The inverse of `pathInTree`. */
export function absolutePath({ workspace, outside }: Place, path: string): string {
  return outside && covers(OUTSIDE, path) ? outside.path + path.slice(OUTSIDE.length) : join(workspace, path);
}

/** The git directory of a linked worktree or a submodule, if it names this workspace as its own. */
export function verifiedOutside(home: string, workspace: string): OutsideGitFolder | undefined {
  if (untrusted.statAt(join(workspace, '.git'))?.kind !== 'file') return undefined;
  const { shares, pointsBack } = outsideGit({ path: workspace, sandboxPath: workspace });
  const [common, own] = [shares[0]?.source, shares.at(-1)?.source];
  if (!pointsBack || !common || !own || isWithin(common, home) || isWithin(common, workspace)) return undefined;
  return { path: common, own: relative(common, own) };
}
