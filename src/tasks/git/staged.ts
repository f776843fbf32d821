// Works out the index of a repository whose HEAD an apply or a refresh moves.
import { join } from 'node:path';
import type { Git } from '../../checkpoints/git/program.ts';
import { diffTrees, joinRecords, parseRawChanges } from '../../checkpoints/git/records.ts';
import { changedPaths } from '../../checkpoints/git/revert.ts';
import type { Index, Shadow } from '../../checkpoints/git/shadow.ts';
import type { Sides } from '../../checkpoints/merge.ts';
import { SandyError } from '../../shared/errors.ts';
import { mergeTrees, type Outcome, treeOf } from './replay.ts';

/** By path, `MODE ID`. `undefined` for a path that is to go. */
export type Versions = Map<string, string | undefined>;

/** The commits of the base, the receiver, the sender, and the receiver afterwards. */
type Heads = Sides<string | undefined> & { next: string | undefined };

export function versionIn(index: Index, path: string): string | undefined {
  return index.get(path)?.stages[0]?.slice(0, -2);
}

export async function mergeStaged(
  shadow: Shadow,
  indexes: Sides<Index>,
  heads: Heads,
): Promise<{ versions: Versions; collisions: string[] }> {
  const { git } = shadow;
  const [base, ours, theirs, next] = [
    await treeOf(git, heads.base),
    await treeOf(git, heads.ours),
    await treeOf(git, heads.theirs),
    await treeOf(git, heads.next),
  ];
  const restaged = new Set(changedPaths(indexes.base, indexes.ours));
  // If the sender has renamed a file, the receiver's commits end up changing a path that they never named.
  const touched = new Set([
    ...restaged,
    ...(await pathsBetween(git, base, ours)),
    ...(await pathsBetween(git, theirs, next)),
  ]);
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
  const staged = await shadow.indexTree();
  const merged = await mergeTrees(git, { base: ours, ours: staged, theirs: next });
  if ('collisions' in merged) return { versions, collisions: merged.collisions };
  // A rename on either side takes the merged content to a path that only one of them has.
  for (const path of await pathsBetween(git, next, merged.id))
    if (restaged.has(path) || !indexes.ours.has(path)) contested.add(path);
  for (const { path, mode, id } of await diffTrees(git, staged, merged.id))
    if (contested.has(path)) versions.set(path, version(mode, id));
  return { versions, collisions: [] };
}

/** Where the sender may have staged something since the base. `git` is the receiver's. */
export async function sentPaths(git: Git, sender: Shadow, indexes: Sides<Index>, heads: Heads): Promise<string[]> {
  const head = await treeOf(git, heads.theirs);
  // A staged change that takes back a new commit leaves the index as the base has it.
  const committed = await pathsBetween(git, await treeOf(git, heads.base), head);
  const paths = new Set([...changedPaths(indexes.base, indexes.theirs), ...committed]);
  // A rename that was staged before the base is still one change, so its old name goes with the new one.
  const renames = await sender.git.attempt(['diff-index', '--cached', '-M', '--diff-filter=R', '-z', '--raw', head]);
  for (const { path, oldPath } of parseRawChanges(renames.stdout)) if (oldPath && paths.has(path)) paths.add(oldPath);
  return [...paths];
}

/**
 * `mergeStaged` leaves out what the sender has staged in a file that the receiver has changed too. This merges it into
 * `versions`, and returns the paths where that fails. `paths` come from `sentPaths`.
 */
export async function mergeSenderStaged(
  shadow: Shadow,
  indexes: Sides<Index>,
  heads: Heads,
  paths: string[],
  versions: Versions,
): Promise<string[]> {
  const sent = (path: string): string | undefined => versionIn(indexes.theirs, path);
  const received = (path: string): string | undefined =>
    versions.has(path) ? versions.get(path) : versionIn(indexes.ours, path);
  if (paths.every((path) => sent(path) === received(path))) return [];
  const git = shadow.git.with({ GIT_INDEX_FILE: join(shadow.scratch.gitDir, 'staged-index') });
  const base = await treeOf(git, heads.theirs);
  const stagedTree = (some: string[]): Promise<string> => treeWith(git, base, some, sent);
  const staged = await stagedTree(paths);
  const uncommitted = await pathsBetween(git, base, staged);
  const missing = uncommitted.filter((path) => sent(path) !== received(path));
  if ([...indexes.ours.values()].some(({ stages }) => !stages[0]?.endsWith(' 0'))) return missing;

  /** What was taken over as it is goes through the merge too, so that git sees both halves of a rename. */
  const receiverTree = async (from: string, to: string): Promise<string> => {
    const before = new Map((await diffTrees(git, from, to)).map((it) => [it.path, version(it.oldMode, it.oldId)]));
    return treeWith(git, await shadow.indexTree(), [...versions.keys()], (path) =>
      before.has(path) && sent(path) === received(path) ? before.get(path) : received(path),
    );
  };
  const take = async (ours: string, merged: string): Promise<void> => {
    for (const { path, mode, id } of await diffTrees(git, ours, merged)) versions.set(path, version(mode, id));
  };

  // What the base had staged is not new. Either side may have dropped it since, and then it must not come back.
  const start = await treeOf(git, heads.base);
  const shared = await treeWith(git, start, paths, (path) => versionIn(indexes.base, path));
  if (shared !== start) {
    const takeChange = async (from: string, to: string): Promise<boolean> => {
      const ours = await receiverTree(from, to);
      const merged = await tryMerge(git, { base: from, ours, theirs: to });
      if ('id' in merged) await take(ours, merged.id);
      return 'id' in merged;
    };
    // Both go on top of the new HEAD first, so that whatever has been committed since stays in the index.
    const next = await treeOf(git, heads.next);
    const from = await tryMerge(git, { base: start, ours: next, theirs: shared });
    const to = await tryMerge(git, { base, ours: next, theirs: staged });
    if ('id' in from && 'id' in to && (await takeChange(from.id, to.id))) return [];
    // That fails if one side has committed the shared work and it has a new name too. The indexes alone show the rename.
    const renames = parseRawChanges(await git.run(['diff-tree', '-r', '-M', '-z', '--raw', shared, staged]));
    const wanted = new Set([
      ...uncommitted,
      ...renames.flatMap(({ path, oldPath }) => (oldPath ? [path, oldPath] : [])),
    ]);
    // What the sender has only unstaged, and the receiver has committed, must stay.
    const committed = new Set(await pathsBetween(git, base, next));
    const kept = paths.filter((path) => committed.has(path) && !wanted.has(path));
    if (await takeChange(await treeWith(git, shared, kept, sent), staged)) return [];
  }

  if (missing.length === 0) return [];
  const ours = await receiverTree(base, staged);
  const first = await tryMerge(git, { base, ours, theirs: staged }, missing);
  const collisions = 'collisions' in first ? first.collisions : [];
  const rest = uncommitted.filter((path) => !collisions.includes(path));
  const merged = 'id' in first ? first : await tryMerge(git, { base, ours, theirs: await stagedTree(rest) });
  if ('collisions' in merged) return missing;
  await take(ours, merged.id);
  return missing.filter((path) => collisions.includes(path));
}

/** With a git that is too old to merge trees, the paths in `collisions` count as colliding. */
function tryMerge(git: Git, sides: Sides<string>, collisions: string[] = []): Promise<Outcome> {
  return mergeTrees(git, sides).catch((error) => {
    if (error instanceof SandyError && error.code === 'unsupported') return { collisions };
    throw error;
  });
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

async function pathsBetween(git: Git, one: string, other: string): Promise<string[]> {
  return (await diffTrees(git, one, other)).map(({ path }) => path);
}

function version(mode: string, id: string): string | undefined {
  return Number(mode) === 0 ? undefined : `${mode} ${id}`;
}
