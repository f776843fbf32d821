// Merges the work trees of a task and its workspace. Git directories stay as they are on the side that is written.
import { ignoredFiles } from '../checkpoints/git/ignored.ts';
import { ownerOf, repositoriesIn } from '../checkpoints/git/repositories.ts';
import type { History } from '../checkpoints/history.ts';
import { type Conflict, Merge, type Sides } from '../checkpoints/merge.ts';
import { newNames, withRenames } from '../checkpoints/renames.ts';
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
  let merged = await mergeOnce(store, sides);
  if (merged.conflicts.length > 0) {
    let renamed = await followSharedRenames(store, sides);
    for (const renamer of ['theirs', 'ours'] as const) renamed = await followRenames(store, renamed, renamer);
    merged = await mergeOnce(store, renamed);
  }
  const conflicts = [...merged.conflicts, ...(await renameConflicts(store, sides))];
  if (conflicts.length === 0) return merged;
  const repositories = await repositoriesIn(store, place, sides.base);
  const inGit = conflicts.map(({ path }) => path).filter((path) => ownerOf(repositories, path));
  const ignored = await ignoredFiles(store, place.root, repositories, inGit);
  return {
    ...merged,
    conflicts: conflicts.filter(({ path }) => !ignored.includes(path)),
    ignored: ignored.filter((path) => merged.conflicts.some((it) => it.path === path)),
  };
}

/**
 * Files that one side has renamed, and the other has deleted or given another name. Path by path the two agree that the
 * old name is gone, so a merge would bring a deleted file back, or keep it twice.
 */
async function renameConflicts(store: CheckpointStore, { base, ours, theirs }: Sides<Entry>): Promise<Conflict[]> {
  const { trees } = store;
  // As in git, empty files are not matched with each other.
  const gone = trees
    .differences(base, theirs, (name) => !isGitName(name))
    .filter(([path, was, is]) => was?.kind === 'file' && was.size > 0 && !is && !trees.at(ours, path));
  if (gone.length === 0) return [];
  const [own, other] = [await newNames(store, base, ours), await newNames(store, base, theirs)];
  const isOnlyOnOneSide = (path?: string): boolean => !!path && !(trees.at(ours, path) && trees.at(theirs, path));
  return gone.flatMap(([path]) => {
    const names = [own.get(path), other.get(path)];
    if (!names.some(isOnlyOnOneSide)) return [];
    const reason = names.includes(undefined)
      ? 'was renamed on one side and deleted on the other'
      : 'was renamed differently on each side';
    return [{ path, reason }];
  });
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

/** Where both sides have given a file the same new name, renames it in the base too, so that their edits can merge. */
async function followSharedRenames(store: CheckpointStore, sides: Sides<Entry>): Promise<Sides<Entry>> {
  const { base, ours, theirs } = sides;
  const [own, other] = [await newNames(store, base, ours), await newNames(store, base, theirs)];
  const shared = [...own].filter(([oldPath, path]) => other.get(oldPath) === path);
  return { ...sides, base: withRenames(store, base, shared, ours) };
}

/** Where one side has renamed a file that the other has edited, renames it in the base and on that other side too. */
async function followRenames(
  store: CheckpointStore,
  sides: Sides<Entry>,
  renamer: 'ours' | 'theirs',
): Promise<Sides<Entry>> {
  const { trees } = store;
  const editor = renamer === 'ours' ? 'theirs' : 'ours';
  const renames = [...(await newNames(store, sides.base, sides[renamer]))].filter(([oldPath, path]) => {
    const edited = trees.at(sides[editor], oldPath);
    if (edited?.kind !== 'file' || isSame(edited, trees.at(sides.base, oldPath))) return false;
    const prefixes = [...`${path}/`.matchAll(/\//g)].map(({ index }) => trees.at(sides[editor], path.slice(0, index)));
    return prefixes.at(-1) === undefined && prefixes.every((entry) => !entry || isFolder(entry));
  });
  const renamed = (tree: Entry): Entry => withRenames(store, tree, renames, sides[renamer]);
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
