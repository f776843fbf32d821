// A refresh makes the workspace the task's new base. But it deletes no branch or tag in the copy, and brings no stash,
// config or hook. Wherever the base then differed from the copy, that would pass for the task's work, and an apply
// would bring back what the user has deleted.
import { isDeepStrictEqual } from 'node:util';
import { branchOf, resolveRef } from '../../checkpoints/git/repositories.ts';
import type { History } from '../../checkpoints/history.ts';
import type { Sides } from '../../checkpoints/merge.ts';
import { below, type Entry, type Slot } from '../../checkpoints/trees.ts';
import { changedRepositories } from './pairs.ts';
import { openTwin, type Twin } from './receiver.ts';

const STASH = 'refs/stash';
const NOT_BROUGHT = ['config', 'config.worktree', 'hooks', 'info/exclude', `logs/${STASH}`];

/** `theirs`, with what a refresh does not bring as `base` has it. `ours` is the copy after the refresh. */
export async function refreshedBase({ store, place }: History, sides: Sides<Entry>): Promise<Entry> {
  const { trees } = store;
  const served = new Set<string>();
  let tree = sides.theirs;
  for (const pair of await changedRepositories(store, place, sides)) {
    const { commonDir } = pair.theirs;
    if (!pair.ours || served.has(commonDir)) continue;
    served.add(commonDir);
    const base = pair.base && (await openTwin(store, sides.base, pair.base));
    const [ours, theirs] = [await openTwin(store, sides.ours, pair.ours), await openTwin(store, tree, pair.theirs)];
    tree = trees.with(tree, await restoreRefs(base, ours, theirs)) as Entry;
    // A repository that has just come has no earlier base.
    const model = base ?? ours;
    // The config says how to read the refs and the objects, so it must fit them.
    const fits = isDeepStrictEqual(model.shadow.format, theirs.shadow.format);
    const parts = NOT_BROUGHT.filter((name) => fits || name !== 'config').map(
      (name) => [below(commonDir, name), trees.at(model.tree, below(model.repository.commonDir, name))] as const,
    );
    tree = trees.with(tree, parts) as Entry;
  }
  return tree;
}

/** The changes to the git directory of `theirs` that give it the base's stash, and the refs that only the copy has kept. */
async function restoreRefs(base: Twin | undefined, ours: Twin, theirs: Twin): Promise<[string, Slot][]> {
  const refs = [...(base?.refs.keys() ?? [])].filter(
    (ref) =>
      /^refs\/(heads|tags)\//.test(ref) && ours.refs.has(ref) && !theirs.refs.has(ref) && ref !== branchOf(ours.refs),
  );
  if (base?.refs.get(STASH) !== theirs.refs.get(STASH)) refs.push(STASH);
  if (refs.length === 0) return [];
  const { shadow } = theirs;
  await shadow.addRefs();
  await shadow.addObjects({ alsoOf: ours.shadow });
  for (const ref of refs) {
    const id = base && resolveRef(base.refs, ref);
    // git refuses a name that clashes with one of the workspace's. An apply leaves such a ref in the task anyway.
    await shadow.git.attempt(['update-ref', '--no-deref', ...(id ? [ref, id] : ['-d', ref])]);
  }
  return shadow.changes();
}
