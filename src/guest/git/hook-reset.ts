// lint-staged undoes a failed task with a hard reset, and then applies its backup stash. A hook gets the real git, which
// fails at an edited read-only file after it has taken the edits out of every other file. This puts those edits back.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { isCovered } from '../../shared/git/holds.ts';
import { askGit, type Repository, runGit } from '../../shared/git/repository.ts';
import { named, tell } from './invocation.ts';
import { pathsFrom, stagedPaths, versionOnDisk } from './tree.ts';

const SUBMODULE_MODE = '160000';

/** Runs `commit`, and returns its status. `unwritable` has the read-only paths, and all others that git must not write. */
export async function survivingHookReset(
  repository: Repository,
  { readOnly, unwritable }: { readOnly: string[]; unwritable: string[] },
  commit: () => Promise<number>,
): Promise<number> {
  const obstacles = pathsFrom(repository, ['diff-index', '--name-only', 'HEAD'], readOnly);
  if (obstacles.length === 0) return commit();
  const newestStash = (): string | undefined => askGit(repository, 'rev-parse', '-q', '--verify', 'refs/stash');
  const [earlier, index] = [newestStash(), askGit(repository, 'write-tree')];
  const status = await commit();
  const backup = status === 0 ? undefined : newestStash();
  if (!backup || backup === earlier) return status;

  const changes = changesIn(repository, backup);
  // Only a file that has HEAD's content is written, so nothing is lost by it.
  const reset = changes.filter(({ path, from }) => versionOnDisk(repository, path) === from);
  // A stash that the user made on the host meanwhile would have taken the read-only edits too.
  const stuck = changes.filter((change) => obstacles.includes(change.path) && !reset.includes(change));
  if (stuck.length === 0) return status;

  if (index && stagedPaths(repository, ['.'], index).length > 0)
    runGit(repository, ['read-tree', '--reset', '-i', index]);
  const lost = reset.filter(({ path }) => !isCovered(unwritable, path));
  if (lost.length > 0 && putBack(repository, backup, lost)) {
    tell(`A hook's reset failed at ${named(stuck.map(({ path }) => path))}, which is protected.`);
    tell(`The edits that it took away are back, so do not apply its stash: ${named(lost.map(({ path }) => path))}.`);
  }
  return status;
}

interface Change {
  path: string;
  /** The mode and blob in HEAD. Empty for no file. */
  from: string;
  isDeleted: boolean;
}

function changesIn(repository: Repository, stash: string): Change[] {
  const listing = askGit(repository, 'diff-tree', '-r', '-z', '--no-renames', 'HEAD', stash) ?? '';
  return [...listing.matchAll(/:(\d+) (\d+) (\w+) \w+ (\w)\0([^\0]+)/g)]
    .filter(([, fromMode, toMode]) => fromMode !== SUBMODULE_MODE && toMode !== SUBMODULE_MODE)
    .map(([, mode, , blob, letter, path = '']) => ({
      path,
      from: letter === 'A' ? '' : `${mode} ${blob}`,
      isDeleted: letter === 'D',
    }));
}

function putBack(repository: Repository, stash: string, changes: Change[]): boolean {
  for (const { path } of changes.filter((it) => it.isDeleted)) rmSync(join(repository.workTree, path), { force: true });
  const pathspecs = changes.filter((it) => !it.isDeleted).map(({ path }) => `:(literal)${path}\0`);
  const restore = ['restore', `--source=${stash}`, '--worktree', '--pathspec-from-file=-', '--pathspec-file-nul'];
  return pathspecs.length === 0 || runGit(repository, restore, pathspecs.join('')).ok;
}
