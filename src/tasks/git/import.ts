// Moves objects between two scratch repositories. The receiver hashes each one again, so a forged one is of no use.

import { renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { type Git, GitFailure } from '../../checkpoints/git/program.ts';
import type { Shadow } from '../../checkpoints/git/shadow.ts';
import { parseBatch } from '../../checkpoints/objects.ts';
import { limitText } from '../../shared/text.ts';
import { unsafeResult } from '../hostile.ts';

const MAX_BYTES: Record<string, number> = { blob: 512 << 20, tree: 32 << 20, commit: 4 << 20, tag: 4 << 20 };
const MAX_TOTAL_BYTES = 4 * 2 ** 30;
const MAX_DEPTH = 100;
const MAX_PATHS = 3_000_000;

/** The input of `rev-list --stdin`, for what `tips` reach and `known` do not. */
export function range(tips: string[], known: string[]): string {
  return [...tips, ...known.map((id) => `^${id}`)].map((line) => `${line}\n`).join('');
}

/** Packs what `tips` reach and `known` do not. Gives the pack's path with no extension, unless there is nothing. */
export async function packRange(
  git: Git,
  tips: string[],
  known: string[],
  folder: string,
): Promise<string | undefined> {
  const ids = await git.run(['rev-list', '--objects', '--no-object-names', '--stdin'], range(tips, known));
  if (ids.length === 0) return undefined;
  let total = 0;
  for (const line of await git.lines(['cat-file', '--buffer', '--batch-check=%(objecttype) %(objectsize)'], ids)) {
    const [type = '', size] = line.split(' ');
    total += Number(size);
    if (Number(size) > (MAX_BYTES[type] ?? 0))
      throw unsafeResult(
        `has a ${type} of ${Math.ceil(Number(size) / 2 ** 20)} MiB in its history, which is too large: the limit is ${limitText(MAX_BYTES[type] ?? 0)}`,
      );
  }
  if (total > MAX_TOTAL_BYTES) throw unsafeResult('adds more than 4 GiB to the history');
  return join(folder, `pack-${await git.line(['pack-objects', '--quiet', join(folder, 'pack')], ids)}`);
}

/** `known` are commits that `target` has. With `isHostile`, each object must pass `git fsck --strict`. */
export async function importObjects(
  [source, target]: [Shadow, Shadow],
  tips: string[],
  known: string[],
  isHostile: boolean,
): Promise<void> {
  if (tips.length === 0) return;
  try {
    const pack = await packRange(source.git, tips, known, source.scratch.workTree);
    if (pack) {
      rmSync(`${pack}.idx`);
      await target.git.run(['index-pack', ...(isHostile ? ['--strict'] : []), `${pack}.pack`]);
      for (const ending of ['pack', 'idx'])
        renameSync(`${pack}.${ending}`, join(target.objectsDir, `pack/pack-imported.${ending}`));
    }
    await refuseTreeBombs(target.git, await target.git.lines(['log', '--format=%T', '--stdin'], range(tips, known)));
    await target.git.run(['rev-list', '--objects', '--quiet', '--stdin'], range(tips, known));
  } catch (error) {
    if (!isHostile || !(error instanceof GitFailure) || error.code === 'disk_full') throw error;
    throw unsafeResult(`has a history that is damaged or malformed (${error.message})`);
  }
}

/** A few small trees that name each other many times stand for more paths than any disk or `git diff` can take. */
async function refuseTreeBombs(git: Git, roots: string[]): Promise<void> {
  const trees = new Map<string, { entries: number; subtrees: string[] }>();
  for (let level = [...new Set(roots)], depth = 0; level.length > 0; depth++) {
    if (depth > MAX_DEPTH) throw tooDeep();
    const objects = parseBatch(await git.run(['cat-file', '--batch', '--buffer'], range(level, [])));
    for (const [index, id] of level.entries())
      trees.set(id, parseTree(objects[index] ?? Buffer.alloc(0), id.length / 2));
    level = [...new Set(level.flatMap((id) => trees.get(id)?.subtrees ?? []))].filter((id) => !trees.has(id));
  }
  const sizes = new Map<string, { paths: number; height: number }>();
  const sizeOf = (id: string, depth: number): { paths: number; height: number } => {
    if (depth + (sizes.get(id)?.height ?? 0) > MAX_DEPTH) throw tooDeep();
    const { entries = 0, subtrees = [] } = trees.get(id) ?? {};
    const size =
      sizes.get(id) ??
      subtrees
        .map((it) => sizeOf(it, depth + 1))
        .reduce((sum, it) => ({ paths: sum.paths + it.paths, height: Math.max(sum.height, it.height + 1) }), {
          paths: entries,
          height: 0,
        });
    sizes.set(id, size);
    return size;
  };
  if (roots.some((id) => sizeOf(id, 0).paths > MAX_PATHS))
    throw unsafeResult(`has a commit with more than ${MAX_PATHS.toLocaleString('en-US')} paths`);
}

function tooDeep(): Error {
  return unsafeResult(`has a commit whose directories are nested more than ${MAX_DEPTH} deep`);
}

/** Each entry is a mode, a space, a name, a NUL and a binary id. */
function parseTree(bytes: Buffer, idBytes: number): { entries: number; subtrees: string[] } {
  const tree = { entries: 0, subtrees: [] as string[] };
  for (let at = 0; at < bytes.length; tree.entries++) {
    const id = bytes.indexOf(0, at) + 1;
    if (id === 0) break;
    const mode = Number.parseInt(bytes.toString('latin1', at, bytes.indexOf(32, at)), 8);
    if ((mode & 0o170000) === 0o40000) tree.subtrees.push(bytes.toString('hex', id, id + idBytes));
    at = id + idBytes;
  }
  return tree;
}
