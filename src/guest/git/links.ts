// No mount covers a protected symlink. When git on the host changes one during a run, the supervisor puts the old one back.
import { readdirSync, unlinkSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { unless } from '../../shared/errors.ts';
import type { GuardedTree } from '../../shared/git/guards.ts';
import type { Holds } from '../../shared/git/holds.ts';
import { indexEntries, type Repository } from '../../shared/git/repository.ts';
import { isCheckedOut, saveHolds, versionOnDisk } from './tree.ts';

/** Holds each such link, or the next commit would revert it. Says whether there was one. The caller settles the record. */
export function holdRestoredLinks(repository: Repository, tree: GuardedTree, holds: Holds): boolean {
  const restored = tree.links.flatMap((path) => {
    const aside = (unless(['ENOENT'], () => readdirSync(join(repository.workTree, dirname(path)))) ?? [])
      .filter((name) => name.startsWith(`${basename(path)}.set-aside-`))
      .map((name) => join(dirname(path), name))
      .find((copy) => isCheckedOut(repository, copy, indexEntries(repository, [path]).get(path)));
    return aside ? [{ path, aside }] : [];
  });
  for (const { path, aside } of restored) {
    holds.held.set(path, versionOnDisk(repository, path, '-w'));
    saveHolds(tree.gitDir, holds);
    // The index has the same link, and `--accept` takes it from there.
    unlinkSync(join(repository.workTree, aside));
  }
  return restored.length > 0;
}
