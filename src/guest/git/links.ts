// No mount covers a protected symlink. When git on the host changes one during a run, the supervisor puts the old one back.
import { join } from 'node:path';
import { namesIn, removeTree } from '../../shared/files.ts';
import { GIT_STATE, type GuardedTree, RESTORED_LINK } from '../../shared/git/guards.ts';
import type { Holds } from '../../shared/git/holds.ts';
import { indexEntries, type Repository, runGit } from '../../shared/git/repository.ts';
import { sha256 } from '../../shared/hash.ts';
import { isCheckedOut, saveHolds, versionOnDisk } from './tree.ts';

/**
 * Holds each such symlink, or the next commit would revert it. True if there was one. The caller must settle the holds.
 */
export function holdRestoredLinks(repository: Repository, tree: GuardedTree, holds: Holds): boolean {
  const marks = tree.links.length > 0 ? namesIn(GIT_STATE).filter((name) => name.startsWith(RESTORED_LINK)) : [];
  const restored = [...indexEntries(repository, marks.length > 0 ? tree.links : [])].flatMap(([path, entry]) => {
    const target = runGit(repository, ['cat-file', 'blob', entry.version.split(' ')[1] ?? '']).stdout;
    const mark = RESTORED_LINK + sha256(target);
    return marks.includes(mark) && !isCheckedOut(repository, path, entry) ? [{ path, mark }] : [];
  });
  for (const { path, mark } of restored) {
    holds.held.set(path, versionOnDisk(repository, path, '-w'));
    saveHolds(tree.gitDir, holds);
    removeTree(join(GIT_STATE, mark));
  }
  return restored.length > 0;
}
