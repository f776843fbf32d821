// Makes a task's copy: a checkpoint of the workspace, and beside it what checkpoints skip and the task still needs.
import { renameSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { ignoredFiles } from '../checkpoints/git/ignored.ts';
import { ownerOf, repositoriesIn } from '../checkpoints/git/repositories.ts';
import { Shadow } from '../checkpoints/git/shadow.ts';
import type { History } from '../checkpoints/history.ts';
import { locate, type Place, placeFor } from '../checkpoints/place.ts';
import { hiddenTest, type Skipped, type Snapshot } from '../checkpoints/snapshot.ts';
import { counted, named } from '../checkpoints/summary.ts';
import { below, covers, type Entry, isGitName, nameOf, OUTSIDE } from '../checkpoints/trees.ts';
import { unpack } from '../checkpoints/unpack.ts';
import { makeFolder } from '../shared/files.ts';
import { printable } from '../shared/text.ts';
import { syncLargeTree, syncPath } from '../store/durable.ts';
import { IN_SANDBOX } from '../store/layout.ts';
import * as untrusted from '../untrusted/index.ts';
import { copyUncovered } from './uncovered.ts';

const MANY_FILES = 20_000;

/** `wanted` is `SANDY_TASK_COPY`. Gives the copy's first snapshot. */
export async function makeCopy(task: History, wanted: string[]): Promise<Snapshot> {
  const { store, sandbox, settings } = task;
  const { trees } = store;
  const workspace = task.sibling(undefined);
  const source = await workspace.snapshot({ afresh: !workspace.isRunOpen && !workspace.timeline.unfinished });
  const tree = await withoutWithheld(workspace, source);
  const place = placeFor(store.home, sandbox, workspace.timeline.outside);
  const folder = dirname(place.root);
  const draft: Place = { ...place, root: `${folder}/${IN_SANDBOX.copyDraft}` };
  const roots = [draft.root, ...(place.outside ? [place.outside.root] : [])];
  for (const root of roots) {
    untrusted.removeTree(folder, basename(root), 'stopped');
    makeFolder(root);
  }
  const entries = trees.entries(tree, (name) => name !== OUTSIDE);
  if (entries.length > MANY_FILES) store.log.info(`Copying ${counted(entries.length, 'file')} for the task…`);
  await unpack(store, entries, draft.root);
  if (place.outside) await unpack(store, trees.entries(trees.at(tree, OUTSIDE)), place.outside.root);

  const isHidden = hiddenTest(workspace.place.root, store.home, settings.hide);
  const { brought, left } = await sortSkipped(workspace, source, wanted);
  for (const path of brought) copyUncovered(workspace.place, path, locate(draft, path), isHidden);
  if (left.length > 0)
    store.log.info(
      `The task's copy goes without ${printable(named(left))}. To bring such paths into new tasks, name them in SANDY_TASK_COPY.`,
    );

  task.place = draft;
  store.forget(sandbox.id);
  // After a power cut, files that had lost their content would count as the task's work, and be applied.
  const [copy] = await Promise.all([task.snapshot({ written: tree }), syncLargeTree(draft.root, store.searchPath)]);
  Object.assign(task.timeline, {
    outside: workspace.timeline.outside,
    hide: settings.hide,
    checkpoints: [],
    operations: [],
    task: { base: copy.tree.id, leftBehind: [], isSetUp: false },
  } satisfies Partial<History['timeline']>);
  await task.save();
  // Last, so that a copy under its real name is always whole, and is never made again.
  renameSync(draft.root, place.root);
  syncPath(folder);
  task.place = place;
  return copy;
}

/** Gives the skip-worktree bit to tracked files that the copy cannot have, so that git does not see them as deleted. */
async function withoutWithheld({ store, place }: History, { tree, skipped }: Snapshot): Promise<Entry> {
  const withheld = skipped.filter(({ reason }) => reason === 'hidden' || reason === 'unreadable');
  const repositories = withheld.length > 0 ? await repositoriesIn(store, place, tree) : [];
  let result = tree;
  for (const repository of repositories) {
    const own = withheld.filter(({ path }) => ownerOf(repositories, path) === repository);
    if (own.length === 0) continue;
    const shadow = await Shadow.of(store, tree, repository);
    const tracked = [...((await shadow.index()) ?? [])].filter(([path]) =>
      own.some((it) => covers(it.path, below(repository.workTree, path))),
    );
    await shadow.updateIndex(tracked.map(([path, entry]) => [path, { ...entry, skipsWorkTree: true }]));
    if (tracked.length > 0) result = store.trees.with(result, await shadow.changes()) as Entry;
  }
  return result;
}

/** What git needs or the operator has named is brought. The rest is named, each directory of dependencies once. */
async function sortSkipped(
  { store, place }: History,
  { tree, skipped }: Snapshot,
  given: string[],
): Promise<{ brought: string[]; left: string[] }> {
  const wanted = given.map((path) => path.replace(/^(\.\/)+|\/+$/g, ''));
  const isWanted = (path: string): boolean =>
    wanted.some((it) => covers(it, path) || (!it.includes('/') && path.split('/').includes(it)));
  const candidates = skipped.filter(({ reason }) => !['hidden', 'special', 'unreadable'].includes(reason));
  const large = candidates.filter(({ path, reason }) => reason === 'large' && !path.split('/').some(isGitName));
  const repositories = large.length > 0 ? await repositoriesIn(store, place, tree) : [];
  const ignored = new Set(
    await ignoredFiles(
      store,
      place.root,
      repositories,
      large.map(({ path }) => path),
    ),
  );
  const isBrought = ({ path, reason }: Skipped): boolean =>
    isWanted(path) || reason === 'too many' || (reason === 'large' && !ignored.has(path));
  const left = candidates.filter((it) => !isBrought(it));
  const parts = wanted.filter((it) => left.some(({ path }) => covers(path, it)));
  return {
    brought: [...candidates.filter(isBrought).map(({ path }) => path), ...parts],
    left: [...new Set(left.map(({ path, reason }) => (reason === 'dependencies' ? nameOf(path) : path)))].sort(),
  };
}
