// One guarded work tree, as the sandbox sees it.
import { lstatSync, readlinkSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { unless } from '../../shared/errors.ts';
import { readText, replaceFile } from '../../shared/files.ts';
import type { GuardedTree } from '../../shared/git/guards.ts';
import { HOLDS_FILE, type Holds, holdsText, isCovered, parseHolds, settle } from '../../shared/git/holds.ts';
import { askGit, type IndexEntry, literalPathspecs, type Repository, runGit } from '../../shared/git/repository.ts';

export function readHolds(gitDir: string): Holds {
  return parseHolds(readText(join(gitDir, HOLDS_FILE)));
}

export function saveHolds(gitDir: string, holds: Holds): void {
  const text = holdsText(holds);
  if (text) replaceFile(join(gitDir, HOLDS_FILE), text, 0o644);
  else rmSync(join(gitDir, HOLDS_FILE), { force: true });
}

/** Adds entries to the holds, as they are before a command changes them. */
export function withEntries(holds: Holds, entries: ReadonlyMap<string, IndexEntry>): Holds {
  const fresh = [...entries].filter(([path]) => !holds.held.has(path));
  return {
    ...holds,
    held: new Map([...fresh.map(([path, { version }]): [string, string] => [path, version]), ...holds.held]),
    ownBits: [...holds.ownBits, ...fresh.filter(([, { skipsWorkTree }]) => skipsWorkTree).map(([path]) => path)],
  };
}

export async function settleInside(repository: Repository, tree: GuardedTree, holds: Holds): Promise<Holds> {
  const isOutOfSight = (path: string): boolean => isCovered([...tree.hidden, ...tree.overlays], path);
  const settled = await settle(repository, holds, {
    upToDate: (paths, entries) =>
      paths.filter((path) => !isOutOfSight(path) && isCheckedOut(repository, path, entries.get(path))),
    isInOverlay: (path) => isCovered(tree.overlays, path) && isPresent(repository, path),
    staysHeld: (path) => isCovered(tree.hidden, path),
  });
  saveHolds(tree.gitDir, settled);
  return settled;
}

export function isPresent({ workTree }: Repository, path: string): boolean {
  return unless(['ENOENT', 'ENOTDIR'], () => lstatSync(join(workTree, path))) !== undefined;
}

/** Whether the work tree has this entry's content, or with no entry, nothing. */
export function isCheckedOut(repository: Repository, path: string, entry: IndexEntry | undefined): boolean {
  return versionOnDisk(repository, path) === (entry?.version ?? '');
}

/** What `git add` would put in the index. Empty for no file. With `-w` among the `flags`, git keeps the content. */
export function versionOnDisk(repository: Repository, path: string, ...flags: string[]): string {
  const file = join(repository.workTree, path);
  const stats = unless(['ENOENT', 'ENOTDIR'], () => lstatSync(file));
  if (!stats || stats.isDirectory()) return '';
  if (!stats.isSymbolicLink())
    return `${stats.mode & 0o100 ? 100755 : 100644} ${askGit(repository, 'hash-object', ...flags, '--', path)}`;
  return `120000 ${String(runGit(repository, ['hash-object', ...flags, '--stdin'], readlinkSync(file)).stdout).trim()}`;
}

/** The paths that a listing command prints, of those at and below `tops`. */
export function pathsFrom(repository: Repository, command: string[], tops: readonly string[]): string[] {
  if (tops.length === 0) return [];
  return String(runGit(repository, [...command, '-z', ...literalPathspecs(tops)]).stdout)
    .split('\0')
    .filter(Boolean);
}

/** The paths at and below `tops` where the index differs from `base`. */
export function stagedPaths(repository: Repository, tops: readonly string[], base = 'HEAD'): string[] {
  return pathsFrom(repository, ['diff-index', '--cached', '--name-only', base], tops);
}
