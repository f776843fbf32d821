// Merges and edits git trees with no work tree.
import { join } from 'node:path';
import { type Git, GitFailure } from '../../checkpoints/git/program.ts';
import { diffTrees, joinRecords, parseRawChanges, splitRecords } from '../../checkpoints/git/records.ts';
import type { Shadow } from '../../checkpoints/git/shadow.ts';
import type { Sides } from '../../checkpoints/merge.ts';
import { SandyError } from '../../shared/errors.ts';
import type { Brought } from './receiver.ts';

const USAGE_ERROR = 129;

/** A tree that has conflict markers in the paths that collide. */
export interface Merged {
  id: string;
  collisions: string[];
}

/** As git names it, such as `rename/delete`. */
export interface GitConflict {
  type: string;
  paths: string[];
}

/** git edits a tree by way of an index. Give the functions here this `git`, or they overwrite the repository's own. */
export function withSpareIndex({ git, scratch }: Shadow): Git {
  return git.with({ GIT_INDEX_FILE: join(scratch.gitDir, 'spare-index') });
}

/** `settings` are `-c` options for git. */
export async function mergeWithMarkers(
  git: Git,
  { base, ours, theirs }: Sides<string>,
  settings: string[] = [],
): Promise<Merged & { conflicts: GitConflict[] }> {
  if (base === ours || ours === theirs) return { id: theirs, collisions: [], conflicts: [] };
  if (base === theirs) return { id: ours, collisions: [], conflicts: [] };
  // Before git 2.40, only commits can tell merge-tree what the base is.
  const root = await git.line(['commit-tree', '-m', 'base', base]);
  const tips = await Promise.all(
    [ours, theirs].map((tree) => git.line(['commit-tree', '-m', 'side', '-p', root, tree])),
  );
  const args = [...settings, 'merge-tree', '--write-tree', '-z', '--name-only', '--messages', ...tips];
  const result = await git.attempt(args);
  if (result.status === USAGE_ERROR)
    throw new SandyError(
      'unsupported',
      'Both sides have new commits, and to combine them sandy needs git 2.38 or later on the host.',
      'Update git, or take the work as a branch with --branch.',
    );
  const [id, ...records] = splitRecords(result.stdout);
  if (result.status > 1 || !id) throw new GitFailure(args, result);
  const end = records.includes('') ? records.indexOf('') : records.length;
  const conflicts = conflictsIn(records.slice(end + 1));
  // A merge that has failed must never pass for a clean one, whatever its messages look like.
  if (result.status === 1 && conflicts.length === 0) conflicts.push({ type: 'unknown', paths: [''] });
  return { id, collisions: records.slice(0, end), conflicts: result.status === 0 ? [] : conflicts };
}

/** Each of merge-tree's messages is a count, that many paths, a type and a sentence. */
function conflictsIn(records: string[]): GitConflict[] {
  const conflicts: GitConflict[] = [];
  for (let at = 0; Number(records[at]) > 0; ) {
    const end = at + 1 + Number(records[at]);
    const type = /^CONFLICT ?\((.+)\)$/.exec(records[end] ?? '')?.[1];
    if (type) conflicts.push({ type, paths: records.slice(at + 1, end) });
    at = end + 2;
  }
  return conflicts;
}

/** A git that is too old to merge trees merges whole files: each that both sides have changed collides. */
export async function mergeOnAnyGit(git: Git, sides: Sides<string>): Promise<Merged> {
  try {
    // A merge of work trees leaves a new file where it is when its directory is renamed, and the index must agree.
    return await mergeWithMarkers(git, sides, ['-c', 'merge.directoryRenames=false']);
  } catch (error) {
    if (!(error instanceof SandyError) || error.code !== 'unsupported') throw error;
    const [own, differing] = [
      await pathsBetween(git, sides.base, sides.ours),
      await pathsBetween(git, sides.ours, sides.theirs),
    ];
    const changes = (await diffTrees(git, sides.base, sides.theirs)).filter(({ path }) => differing.has(path));
    const collisions = changes.flatMap(({ path }) => (own.has(path) ? path : []));
    return { id: await treeWith(git, sides.ours, changes), collisions };
  }
}

/** Takes each colliding file from `fallback`. Its names in that tree and in `others` then count as colliding too. */
export async function fallBack(git: Git, merged: Merged, fallback: string, others: string[] = []): Promise<Merged> {
  if (merged.collisions.length === 0) return merged;
  const paths = new Set(merged.collisions);
  for (const tree of [fallback, ...others])
    for (const [from, to] of await renamesBetween(git, tree, merged.id)) if (paths.has(to)) paths.add(from);
  return { id: await takePaths(git, merged.id, fallback, paths), collisions: [...paths] };
}

/** `tree`, with these paths as `source` has them. */
export async function takePaths(git: Git, tree: string, source: string, paths: Iterable<string>): Promise<string> {
  const wanted = new Set(paths);
  const changes = (await diffTrees(git, tree, source)).filter(({ path }) => wanted.has(path));
  return treeWith(git, tree, changes);
}

export async function treeWith(git: Git, tree: string, changes: Brought[]): Promise<string> {
  if (changes.length === 0) return tree;
  const records = changes.map(({ mode, id, path }) => `${mode} ${id}\t${path}`);
  await git.run(['read-tree', tree]);
  await git.run(['update-index', '-z', '--replace', '--index-info'], joinRecords(records));
  return git.line(['write-tree', '--missing-ok']);
}

export async function pathsBetween(git: Git, one: string, other: string): Promise<Set<string>> {
  return new Set((await diffTrees(git, one, other)).map(({ path }) => path));
}

export async function renamesBetween(git: Git, one: string, other: string): Promise<[from: string, to: string][]> {
  const output = await git.run(['diff-tree', '-r', '-M', '--diff-filter=R', '-z', '--raw', one, other]);
  return parseRawChanges(output).map(({ oldPath = '', path }) => [oldPath, path]);
}
