// Works out the index of a repository whose HEAD an apply or a refresh moves.
import type { Git } from '../../checkpoints/git/program.ts';
import { diffTrees } from '../../checkpoints/git/records.ts';
import { changedPaths } from '../../checkpoints/git/revert.ts';
import type { Index } from '../../checkpoints/git/shadow.ts';
import type { Sides } from '../../checkpoints/merge.ts';
import { mergeTrees, treeOf } from './replay.ts';

/** By path, `MODE ID`. `undefined` for a path that is to go. */
export type Versions = Map<string, string | undefined>;

export function versionIn(index: Index, path: string): string | undefined {
  return index.get(path)?.stages[0]?.slice(0, -2);
}

/** `heads` has the commits of the base, of the receiver, and of the receiver afterwards. */
export async function mergeStaged(
  git: Git,
  indexes: Sides<Index>,
  heads: Record<'base' | 'ours' | 'next', string | undefined>,
): Promise<{ versions: Versions; collisions: string[] }> {
  const [base, ours, next] = [
    await treeOf(git, heads.base),
    await treeOf(git, heads.ours),
    await treeOf(git, heads.next),
  ];
  const version = (mode: string, id: string): string | undefined => (Number(mode) === 0 ? undefined : `${mode} ${id}`);
  const restaged = new Set(changedPaths(indexes.base, indexes.ours));
  const touched = new Set([...restaged, ...(await diffTrees(git, base, ours)).map(({ path }) => path)]);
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
  for (const { path, mode, id } of await diffTrees(git, staged, merged.id))
    if (contested.has(path)) versions.set(path, version(mode, id));
  return { versions, collisions: [] };
}
