// A repository's other worktrees share its git directory. What is done in them during a run is not that run's to undo.
import { dirname, join, resolve } from 'node:path';
import { isWithin } from '../../shared/paths.ts';
import * as untrusted from '../../untrusted/index.ts';
import type { History } from '../history.ts';
import { locate, verifiedOutside } from '../place.ts';
import { below, type Entry, isSame, OUTSIDE, type Slot } from '../trees.ts';
import { refFiles, resolveRef, shortBranch } from './repositories.ts';

/** The main worktree has no directory of its own, and keeps these in the common one. */
const OF_MAIN = ['HEAD', 'index', 'ORIG_HEAD', 'logs/HEAD'];

/** `before` with each other worktree's state and branch as `after` has them. `branches` names those that had moved. */
export async function sparingOtherWorktrees(
  history: History,
  before: Entry,
  after: Entry,
): Promise<{ tree: Entry; branches: string[] }> {
  const { store, place } = history;
  const { trees } = store;
  const common = place.outside ? OUTSIDE : '.git';
  const others = otherWorktrees(history, locate(place, common));
  if (others.length === 0) return { tree: before, branches: [] };
  const [old, fresh] = [
    await refFiles(store, trees.at(before, common)),
    await refFiles(store, trees.at(after, common)),
  ];
  const changes: [string, Slot][] = [];
  const branches: string[] = [];
  for (const { own, branch, reflog } of others) {
    const id = branch && resolveRef(fresh, branch);
    // A move that the worktree's own reflog lacks was made from outside it.
    const arrival = (at: string | undefined): number => reflog?.lastIndexOf(` ${at} `) ?? 0;
    if (branch && (!id || arrival(id) < arrival(old.get(branch)))) continue;
    const paths = own ? [own] : OF_MAIN;
    if (branch && id !== old.get(branch)) {
      const content = await store.objects.addBytes(Buffer.from(`${id}\n`));
      changes.push([below(common, branch), { kind: 'file', mode: 0o644, ...content }]);
      branches.push(shortBranch(branch));
    }
    for (const path of [...paths, ...(branch ? [`logs/${branch}`] : [])].map((it) => below(common, it))) {
      const entry = trees.at(after, path);
      if (entry && !isSame(entry, trees.at(before, path))) changes.push([path, entry]);
    }
  }
  return { tree: trees.with(before, changes, after) as Entry, branches };
}

/** Those that lie beyond the workspace and are whole. `own` is empty for the main one. */
function otherWorktrees(
  { store, place, sandbox }: History,
  common: string,
): { own: string; branch?: string; reflog?: string }[] {
  if (sandbox.task !== undefined) return [];
  const linked = (untrusted.entriesAt(join(common, 'worktrees')) ?? [])
    .map(({ name }) => `worktrees/${name}`)
    .filter((own) => {
      const pointer = untrusted.textAt(join(common, own, 'gitdir'))?.trim();
      const path = pointer && dirname(resolve(common, own, pointer));
      if (!path || isWithin(place.workspace, path)) return false;
      const found = verifiedOutside(store.home, path);
      return found?.path === common && found.own === own;
    });
  return [...linked, ...(place.outside?.own ? [''] : [])].flatMap((own) => {
    const head = /^(?:ref: (refs\/heads\/.+)|[0-9a-f]{40,64})\n$/.exec(
      untrusted.textAt(join(common, own, 'HEAD')) ?? '',
    );
    return head ? [{ own, branch: head[1], reflog: untrusted.textAt(join(common, own, 'logs/HEAD')) }] : [];
  });
}
