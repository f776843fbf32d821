// Works out the receiver's index after an apply or a refresh. It merges whole trees, so that git follows renames.
import type { Git } from '../../checkpoints/git/program.ts';
import { diffTrees, parseRawChanges, type RawChange } from '../../checkpoints/git/records.ts';
import type { Index } from '../../checkpoints/git/shadow.ts';
import type { Sides } from '../../checkpoints/merge.ts';
import type { Brought, Twin } from './receiver.ts';
import { treeOf } from './replay.ts';
import {
  fallBack,
  type Merged,
  mergeOnAnyGit,
  pathsBetween,
  renamesBetween,
  takePaths,
  treeWith,
  withSpareIndex,
} from './tree-merge.ts';

export interface IndexMerge {
  /** To the receiver's index. A mode of `000000` removes the path. */
  changes: Brought[];
  /** Where what the receiver has staged collides with its new commits. */
  collisions: string[];
  /** Where what the sender has staged collides, and so is left out. */
  unstaged: string[];
  /** Where the new index lacks some of what the receiver had staged. */
  overwritten: string[];
}

/** One repository's `HEAD` and index as trees, and the difference between them. */
interface Staging {
  head: string;
  index: string;
  staged: RawChange[];
}

export function versionIn(index: Index, path: string): string | undefined {
  return index.get(path)?.stages[0]?.slice(0, -2);
}

/** `next` is the receiver's new `HEAD`. The receiver must have the commits and the staged blobs of the other two. */
export async function mergeIndexes(
  twins: { base: Twin | undefined; ours: Twin; theirs: Twin },
  next: string | undefined,
): Promise<IndexMerge> {
  const git = withSpareIndex(twins.ours.shadow);
  const head = await treeOf(git, next);
  const [ours, theirs] = [await stagingOf(git, twins.ours), await stagingOf(git, twins.theirs)];
  if (ours.staged.length + theirs.staged.length === 0)
    return { changes: await diffTrees(git, ours.index, head), collisions: [], unstaged: [], overwritten: [] };

  const base = await stagingOf(git, twins.base);
  const sides = { base, ours, theirs };
  const { id, collisions, leftOut } = await mergeStaged(git, sides, head);
  const index = await keepCommitted(git, sides, id, head);
  const changes = await diffTrees(git, ours.index, index);
  const unmerged = ours.staged.flatMap(({ status, path }) => (status === 'U' ? path : []));
  return {
    changes: changes.filter(({ path }) => !unmerged.includes(path)),
    collisions,
    unstaged: theirs.staged.flatMap(({ path }) => (leftOut.includes(path) || unmerged.includes(path) ? path : [])),
    overwritten: await missingFrom(git, index, ours, changes),
  };
}

/** The changed paths in which staging the receiver's work again, on top of `index`, would make a difference. */
async function missingFrom(git: Git, index: string, ours: Staging, changes: RawChange[]): Promise<string[]> {
  const changed = new Set(changes.map(({ path }) => path));
  const paths = ours.staged.flatMap(({ path }) => (changed.has(path) ? path : []));
  if (paths.length === 0) return [];
  const again = await mergeOnAnyGit(git, { base: ours.head, ours: index, theirs: ours.index });
  const differing = await pathsBetween(git, index, again.id);
  return paths.filter((path) => differing.has(path));
}

/**
 * Where the indexes collide, often one side has only unstaged what the other builds on. Such a file gets `head`, then
 * what the receiver has staged, then what the sender has. It is among `collisions` if the second step fails, and among
 * `leftOut` if the third does.
 */
async function mergeStaged(
  git: Git,
  { base, ours, theirs }: Sides<Staging>,
  head: string,
): Promise<Merged & { leftOut: string[] }> {
  const direct = await mergeOnAnyGit(git, { base: base.index, ours: ours.index, theirs: theirs.index });
  if (direct.collisions.length === 0) return { ...direct, leftOut: [] };
  const own = await fallBack(git, await mergeOnAnyGit(git, { base: ours.head, ours: ours.index, theirs: head }), head);
  const both = await mergeOnAnyGit(git, { base: theirs.head, ours: own.id, theirs: theirs.index });
  const stepwise = await fallBack(git, both, own.id, [theirs.index]);
  const result = await fallBack(git, direct, stepwise.id, [theirs.index]);
  const stillIn = ({ collisions }: Merged): string[] => collisions.filter((path) => result.collisions.includes(path));
  return { id: result.id, collisions: stillIn(own), leftOut: stillIn(stepwise) };
}

/**
 * Both sides start with what the base had staged. If one commits that and the other unstages it, the merged index lacks
 * it, and the next commit would revert it. A merge of the two `HEAD`s from the same base lacks it too. So the difference
 * between the two merges is what is really staged, and this puts that on top of `head`.
 */
async function keepCommitted(git: Git, sides: Sides<Staging>, merged: string, head: string): Promise<string> {
  const { base, ours, theirs } = sides;
  const mergedHeads = await mergeOnAnyGit(git, { base: base.index, ours: ours.head, theirs: theirs.head });
  const heads = (await fallBack(git, mergedHeads, head)).id;
  if (heads === head) return merged;

  // A side may also have committed such work and then staged its renaming or its removal, which has to stay.
  const added = await pathsBetween(git, heads, merged);
  const meant = (await renamesBetween(git, head, merged)).flatMap(([from, to]) => (added.has(to) ? from : []));
  for (const [one, other] of [
    [ours, theirs],
    [theirs, ours],
  ] as const) {
    const [overtaken, touched] = [
      await pathsBetween(git, one.head, head),
      await pathsBetween(git, base.index, other.index),
    ];
    meant.push(...one.staged.flatMap(({ path }) => (overtaken.has(path) || touched.has(path) ? [] : path)));
  }
  const outcome = await mergeOnAnyGit(git, {
    base: await takePaths(git, heads, head, meant),
    ours: merged,
    theirs: head,
  });
  return (await fallBack(git, outcome, merged, [head])).id;
}

/** A path from `git add --intent-to-add` counts as not staged, and an unmerged one has its version from `HEAD`. */
async function stagingOf(git: Git, twin: Twin | undefined): Promise<Staging> {
  const head = await treeOf(git, twin?.head);
  const list = ['diff-index', '--cached', '--ita-invisible-in-index', '--no-renames', '-z', '--raw', head];
  const staged = twin ? parseRawChanges(await twin.shadow.git.run(list)) : [];
  const resolved = staged.filter(({ status }) => status !== 'U');
  return { head, index: await treeWith(git, head, resolved), staged };
}
