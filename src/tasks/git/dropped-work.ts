// A task begins with the workspace's uncommitted work. An agent that runs `git stash`, `git reset --hard` or `git clean`
// wipes that too, and an apply then takes it from the workspace.
import type { FileChange } from '../../checkpoints/change-types.ts';
import { isLeaf } from '../../checkpoints/changes.ts';
import { ignoredFiles } from '../../checkpoints/git/ignored.ts';
import { ownerOf, repositoriesIn } from '../../checkpoints/git/repositories.ts';
import type { History } from '../../checkpoints/history.ts';
import { locate } from '../../checkpoints/place.ts';
import { newNames } from '../../checkpoints/renames.ts';
import { below, type Entry } from '../../checkpoints/trees.ts';
import * as untrusted from '../../untrusted/index.ts';
import { openTwin } from './receiver.ts';

/** Those of `files` that have uncommitted work in `before`, and in `after` are back to what `HEAD` had. */
export async function droppedWork(
  { store, place }: History,
  [before, after]: [Entry, Entry],
  files: FileChange[],
): Promise<string[]> {
  const { trees } = store;
  // git is asked about one path on each line.
  const paths = files.map(({ path }) => path).filter((path) => isLeaf(trees.at(before, path)) && !path.includes('\n'));
  const repositories = paths.length > 0 ? await repositoriesIn(store, place, before) : [];
  const dropped: string[] = [];
  for (const repository of repositories) {
    const own = paths.filter((path) => ownerOf(repositories, path) === repository);
    if (own.length === 0) continue;
    const { shadow, head = 'HEAD' } = await openTwin(store, before, repository);
    const { workTree } = repository;
    const { git } = await shadow.addObjects();
    await shadow.addAlternates(locate(place, below(repository.commonDir, 'objects')));
    const names = own.map((path) => `${head}:${path.slice(workTree ? workTree.length + 1 : 0)}\n`);
    const ids = await git.lines(['cat-file', '--batch-check=%(objectname)'], untrusted.encodeName(names.join('')));
    const committed = (index: number): string | undefined =>
      ids[index]?.endsWith(' missing') ? undefined : ids[index];
    dropped.push(
      ...own.filter(
        (path, index) =>
          trees.at(after, path)?.id === committed(index) && trees.at(before, path)?.id !== committed(index),
      ),
    );
  }
  if (dropped.length === 0) return [];
  const [renamed, ignored] = [
    await newNames(store, before, after),
    await ignoredFiles(store, place.root, repositories, dropped),
  ];
  return dropped.filter((path) => !renamed.has(path) && !ignored.includes(path));
}
