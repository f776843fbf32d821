// The sandbox's own `.git/info`, which stands in for the host's read-only one.
import { chmodSync, existsSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { unless } from '../../shared/errors.ts';
import { readText } from '../../shared/files.ts';
import type { GuardedTree } from '../../shared/git/guards.ts';

/** The entries that are symlinks to the host's, and those that are copied because tools rewrite them. */
const LINKED = ['exclude', 'attributes', 'grafts', 'refs'];
const COPIED = ['sparse-checkout', 'lefthook.checksum'];

export function fillInfo(tree: GuardedTree): void {
  const { gitDir, originalInfo } = tree;
  changeInfo(tree, () => {
    for (const name of COPIED)
      writeFileSync(join(gitDir, 'info', name), (originalInfo && readText(join(originalInfo, name))) ?? '');
  });
  linkInfo(tree);
}

/** Links the entries that the host has by now. A dangling symlink would stop tools that walk the tree, as `node --test` does. */
export function linkInfo(tree: GuardedTree): void {
  const { gitDir, originalInfo } = tree;
  for (const name of originalInfo ? LINKED : []) {
    const [original, link] = [join(originalInfo ?? '', name), join(gitDir, 'info', name)];
    if (existsSync(original) && !existsSync(link))
      changeInfo(tree, () => unless(['EEXIST'], () => symlinkSync(original, link)));
  }
}

/** The directory is kept read-only, since a new file would be lost at exit. Where the engine owns it, that cannot be helped. */
function changeInfo({ gitDir }: GuardedTree, change: () => void): void {
  const setMode = (mode: number): void => unless(['EPERM'], () => chmodSync(join(gitDir, 'info'), mode));
  setMode(0o755);
  change();
  setMode(0o555);
}
