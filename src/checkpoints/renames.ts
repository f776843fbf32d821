// Finds renamed files between two trees, and makes the same renames in a third.
import { compare } from './patch.ts';
import type { CheckpointStore } from './store.ts';
import type { Entry } from './trees.ts';

/** By its old name, the new name of each file that was renamed. */
export async function newNames(store: CheckpointStore, before: Entry, after: Entry): Promise<Map<string, string>> {
  const changes = await (await compare(store, before, after)).changes();
  return new Map(changes.flatMap(({ oldPath, path }) => (oldPath === undefined ? [] : [[oldPath, path]])));
}

/** New directories get the modes that they have in `model`. */
export function withRenames({ trees }: CheckpointStore, tree: Entry, renames: [string, string][], model: Entry): Entry {
  const moves = renames.flatMap(([oldPath, path]) => [
    [oldPath, undefined] as const,
    [path, trees.at(tree, oldPath)] as const,
  ]);
  return trees.with(tree, moves, model) as Entry;
}
