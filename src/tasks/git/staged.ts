// Works out the index of a repository whose HEAD an apply or a refresh moves.
import { join } from 'node:path';
import type { Git } from '../../checkpoints/git/program.ts';
import { diffTrees, joinRecords } from '../../checkpoints/git/records.ts';
import { changedPaths } from '../../checkpoints/git/revert.ts';
import type { Index, Shadow } from '../../checkpoints/git/shadow.ts';
import type { Sides } from '../../checkpoints/merge.ts';
import { SandyError } from '../../shared/errors.ts';
import { mergeTrees, type Outcome, treeOf } from './replay.ts';

/** By path, `MODE ID`. `undefined` for a path that is to go. */
export type Versions = Map<string, string | undefined>;

export function versionIn(index: Index, path: string): string | undefined {
  return index.get(path)?.stages[0]?.slice(0, -2);
}

/** `heads` has the commits of the base, the receiver, the sender, and the receiver afterwards. */
export async function mergeStaged(
  git: Git,
  indexes: Sides<Index>,
  heads: Sides<string | undefined> & { next: string | undefined },
): Promise<{ versions: Versions; collisions: string[] }> {
  const [base, ours, theirs, next] = [
    await treeOf(git, heads.base),
    await treeOf(git, heads.ours),
    await treeOf(git, heads.theirs),
    await treeOf(git, heads.next),
  ];
  const restaged = new Set(changedPaths(indexes.base, indexes.ours));
  const pathsBetween = async (one: string, other: string): Promise<string[]> =>
    (await diffTrees(git, one, other)).map(({ path }) => path);
  // If the sender has renamed a file, the receiver's commits end up changing a path that they never named.
  const touched = new Set([...restaged, ...(await pathsBetween(base, ours)), ...(await pathsBetween(theirs, next))]);
  const moved = await diffTrees(git, ours, next);
  const versions: Versions = new Map();
  // Where the receiver has done nothing since the base, it gets just what the sender has staged.
  for (const path of [...changedPaths(indexes.base, indexes.theirs), ...moved.map((it) => it.path)])
    if (!touched.has(path)) versions.set(path, versionIn(indexes.theirs, path));
  const contested = new Set<string>();
  for (const { path, oldMode, oldId, mode, id } of moved.filter((it) => touched.has(it.path))) {
    const isStaged = restaged.has(path) && versionIn(indexes.ours, path) !== version(oldMode, oldId);
    if (isStaged) contested.add(path);
    else versions.set(path, version(mode, id));
  }
  if (contested.size === 0) return { versions, collisions: [] };
  const staged = await git.line(['write-tree']);
  const merged = await mergeTrees(git, { base: ours, ours: staged, theirs: next });
  if ('collisions' in merged) return { versions, collisions: merged.collisions };
  // A rename on either side takes the merged content to a path that only one of them has.
  for (const path of await pathsBetween(next, merged.id))
    if (restaged.has(path) || !indexes.ours.has(path)) contested.add(path);
  for (const { path, mode, id } of await diffTrees(git, staged, merged.id))
    if (contested.has(path)) versions.set(path, version(mode, id));
  return { versions, collisions: [] };
}

/**
 * `mergeStaged` leaves out what the sender has staged in a file that the receiver has changed too. This merges it into
 * `versions`, and returns the paths where that fails. `paths` are those that the sender has staged since the base.
 */
export async function mergeSenderStaged(
  shadow: Shadow,
  indexes: Sides<Index>,
  senderHead: string | undefined,
  paths: string[],
  versions: Versions,
): Promise<string[]> {
  const sent = (path: string): string | undefined => versionIn(indexes.theirs, path);
  const received = (path: string): string | undefined =>
    versions.has(path) ? versions.get(path) : versionIn(indexes.ours, path);
  if (paths.every((path) => sent(path) === received(path))) return [];
  const git = shadow.git.with({ GIT_INDEX_FILE: join(shadow.scratch.gitDir, 'staged-index') });
  const base = await treeOf(git, senderHead);
  const stagedTree = (some: string[]): Promise<string> => treeWith(git, base, some, sent);
  const uncommitted = await diffTrees(git, base, await stagedTree(paths));
  const missing = uncommitted.map(({ path }) => path).filter((path) => sent(path) !== received(path));
  const isUnmerged = [...indexes.ours.values()].some(({ stages }) => !stages[0]?.endsWith(' 0'));
  if (missing.length === 0 || isUnmerged) return missing;

  // What was taken over as it is goes through the merge too, so that git sees both halves of a rename.
  const before = new Map(uncommitted.map(({ path, oldMode, oldId }) => [path, version(oldMode, oldId)]));
  const ours = await treeWith(
    git,
    await shadow.git.line(['write-tree', '--missing-ok']),
    [...versions.keys()],
    (path) => (before.has(path) && sent(path) === received(path) ? before.get(path) : received(path)),
  );
  const mergeWithout = async (left: string[]): Promise<Outcome> => {
    const theirs = await stagedTree([...before.keys()].filter((path) => !left.includes(path)));
    return mergeTrees(git, { base, ours, theirs }).catch((error) => {
      if (error instanceof SandyError && error.code === 'unsupported') return { collisions: missing };
      throw error;
    });
  };
  const first = await mergeWithout([]);
  const collisions = 'collisions' in first ? first.collisions : [];
  const merged = 'id' in first ? first : await mergeWithout(collisions);
  if ('collisions' in merged) return missing;
  for (const { path, mode, id } of await diffTrees(git, ours, merged.id)) versions.set(path, version(mode, id));
  return missing.filter((path) => collisions.includes(path));
}

/** Overwrites the index of `git`. */
async function treeWith(
  git: Git,
  tree: string,
  paths: string[],
  versionOf: (path: string) => string | undefined,
): Promise<string> {
  const removed = `0 ${'0'.repeat(tree.length)}`;
  const records = paths.map((path) => `${versionOf(path) ?? removed}\t${path}`);
  await git.run(['read-tree', tree]);
  await git.run(['update-index', '-z', '--replace', '--index-info'], joinRecords(records));
  return git.line(['write-tree', '--missing-ok']);
}

function version(mode: string, id: string): string | undefined {
  return Number(mode) === 0 ? undefined : `${mode} ${id}`;
}
