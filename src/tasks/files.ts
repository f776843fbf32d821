// Merges the work trees of a task and its workspace. Git directories stay as they are on the side that is written.
import { ignoredFiles } from '../checkpoints/git/ignored.ts';
import { ownerOf, repositoriesIn } from '../checkpoints/git/repositories.ts';
import type { History } from '../checkpoints/history.ts';
import { type Conflict, Merge, type Sides } from '../checkpoints/merge.ts';
import { compare } from '../checkpoints/patch.ts';
import type { CheckpointStore } from '../checkpoints/store.ts';
import { below, type Entry, isFolder, isFolderMode, isGitName, isSame, type Slot } from '../checkpoints/trees.ts';
import { foldName } from '../workspace/spellings.ts';

export interface MergedFiles {
  tree: Entry;
  conflicts: Conflict[];
  /** Changed paths that stay as they are, since they are hidden or no checkpoint has their content. */
  uncovered: string[];
  /** Ignored files that collide, such as a log. Each side keeps its own and the base its old one, so they hold nothing up. */
  ignored: string[];
}

/** The `workspace` says what git ignores. */
export async function mergeFiles(workspace: History, sides: Sides<Entry>): Promise<MergedFiles> {
  const { store, place } = workspace;
  const plain = await mergeOnce(store, sides);
  if (plain.conflicts.length === 0) return plain;
  const aligned = await followRenames(store, await followRenames(store, sides, 'theirs'), 'ours');
  const merged = await mergeOnce(store, aligned);
  const repositories = await repositoriesIn(store, place, sides.base);
  const inGit = merged.conflicts.map(({ path }) => path).filter((path) => ownerOf(repositories, path));
  const ignored = await ignoredFiles(store, place.root, repositories, inGit);
  return { ...merged, conflicts: merged.conflicts.filter(({ path }) => !ignored.includes(path)), ignored };
}

async function mergeOnce(store: CheckpointStore, sides: Sides<Entry>): Promise<MergedFiles> {
  const merge = new Merge(store, { git: (_merge, _path, { ours }) => ours });
  const tree = await merge.run(sides);
  const isHidden = ({ path }: Conflict): boolean => store.trees.at(sides.ours, path)?.kind === 'hidden';
  return {
    tree,
    ignored: [],
    conflicts: merge.conflicts.filter((it) => !isHidden(it)),
    uncovered: [...merge.uncovered, ...merge.conflicts.filter(isHidden).map(({ path }) => path)],
  };
}

/** Where one side has renamed a file that the other has edited, renames it in the base and on that other side too. */
async function followRenames(
  store: CheckpointStore,
  sides: Sides<Entry>,
  renamer: 'ours' | 'theirs',
): Promise<Sides<Entry>> {
  const { trees } = store;
  const editor = renamer === 'ours' ? 'theirs' : 'ours';
  const changes = await (await compare(store, sides.base, sides[renamer])).changes();
  const renames = changes.flatMap(({ path, oldPath }) => {
    const edited = oldPath === undefined ? undefined : trees.at(sides[editor], oldPath);
    if (oldPath === undefined || edited?.kind !== 'file' || isSame(edited, trees.at(sides.base, oldPath))) return [];
    const prefixes = [...`${path}/`.matchAll(/\//g)].map(({ index }) => trees.at(sides[editor], path.slice(0, index)));
    const isFree = prefixes.at(-1) === undefined && prefixes.every((entry) => !entry || isFolder(entry));
    return isFree ? [{ path, oldPath }] : [];
  });
  const renamed = (tree: Entry): Entry => {
    const moves = renames.flatMap(({ path, oldPath }) => [
      [oldPath, undefined] as const,
      [path, trees.at(tree, oldPath)] as const,
    ]);
    return trees.with(tree, moves, sides[renamer]) as Entry;
  };
  return { ...sides, base: renamed(sides.base), [editor]: renamed(sides[editor]) };
}

/** Whether a path that checkpoints skip is gone, or is a directory of packages or one that git ignores. */
export function isOutput(entry: Slot): boolean {
  return !entry || entry.kind === 'dependencies' || (entry.kind === 'ignored' && isFolderMode(entry.mode));
}

/** For a disk that ignores case: new names that it would take for another in their directory. */
export function caseCollisions({ trees }: CheckpointStore, before: Entry, after: Entry): Conflict[] {
  const changed = trees.differences(before, after, (name) => !isGitName(name));
  return [['', before, after] as const, ...changed].flatMap(([folder, was, is]) => {
    const seen = new Map<string, string>();
    return [...trees.list(is).keys()].flatMap((name) => {
      const other = seen.get(foldName(name));
      seen.set(foldName(name), name);
      const isNew = other !== undefined && ![name, other].every((it) => trees.list(was).has(it));
      return isNew ? [{ path: below(folder, name), reason: `has the same name as ${other} on this disk` }] : [];
    });
  });
}
