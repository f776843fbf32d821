// Keeps a store under its cap: forgets the oldest checkpoints, then removes what nothing names any more.

import { rmdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { Context } from '../host/context.ts';
import { unless } from '../shared/errors.ts';
import { namesIn, removeTree } from '../shared/files.ts';
import { IN_CHECKPOINTS } from '../store/checkpoint-layout.ts';
import { syncPath } from '../store/durable.ts';
import type { Operation, Timeline } from '../store/schemas/checkpoints.ts';
import type { History } from './history.ts';
import { readStatCache } from './stat-cache.ts';
import { type CheckpointStore, withStore } from './store.ts';
import { isFolder, isSkipped } from './trees.ts';

const MAX_CHECKPOINTS = 200;
const MAX_PACKS = 200;
/** A prune goes this far below a limit, so that the next run does not need another. */
const HEADROOM = 0.75;

export interface Pruning {
  /** How many checkpoints it forgets. */
  forgotten: number;
  /** An estimate. */
  freedBytes: number;
  run(): Promise<void>;
}

/** It runs no git unless a limit is passed. */
export async function pruneIfDue({ store, timeline, settings: { capBytes } }: History): Promise<void> {
  const hasTooMany =
    timeline.checkpoints.length > MAX_CHECKPOINTS || namesIn(store.objects.packs).length > 2 * MAX_PACKS;
  if (hasTooMany || sizeOf(store) > capBytes) await (await planPruning(store, capBytes))?.run();
}

/** Drops a sandbox's checkpoints from the store with this id, and with the last of them the store. */
export async function forgetSandbox(context: Context, id: string, sandbox: string): Promise<void> {
  const folder = await withStore(context, id, async (store) => {
    store.forget(sandbox);
    const unneeded = store.sandboxes().length > 0 ? [] : namesIn(store.folder);
    for (const name of unneeded) if (name !== IN_CHECKPOINTS.lock) removeTree(join(store.folder, name));
    return store.folder;
  });
  unless(['ENOTEMPTY', 'ENOENT'], () => rmdirSync(folder));
}

/** `undefined` when there is nothing to gain. */
export async function planPruning(store: CheckpointStore, capBytes: number): Promise<Pruning | undefined> {
  const { objects } = store;
  objects.prepare();
  const timelines = new Map(store.sandboxes().map((id) => [id, store.readTimeline(id) as Timeline]));
  const listed = await objects.git.lines([
    'cat-file',
    '--batch-all-objects',
    '--batch-check=%(objectname) %(objectsize:disk)',
  ]);
  const blobs = new Map(listed.map((line) => [line.slice(0, 40), Number(line.slice(41))]));
  const files = new Map(namesIn(objects.files).map((id) => [id, statSync(join(objects.files, id)).size]));
  const needed = new NeededObjects(store, (id) => blobs.get(id) ?? files.get(id) ?? 0);
  const forgotten = await forgetOldest(
    [...timelines.values()],
    needed,
    sizeOf(store) > capBytes ? capBytes * HEADROOM : capBytes,
  );
  const unneeded = [...blobs, ...files].filter(([id]) => !needed.ids.has(id));
  const packs = namesIn(store.objects.packs);
  const hasDebris = packs.some((name) => !/^pack-\w+\.(pack|idx|rev)$/.test(name));
  if (forgotten === 0 && unneeded.length === 0 && !hasDebris && packs.length <= 2 * MAX_PACKS) return undefined;
  const run = async (): Promise<void> => {
    for (const [id, timeline] of timelines) await store.writeTimeline(id, timeline);
    for (const id of store.cached()) {
      const top = readStatCache(store.statCachePath(id)).folders.get('');
      if (!top || !needed.ids.has(top.id)) removeTree(store.statCachePath(id));
    }
    // The large files go first, since a new pack needs room.
    for (const id of files.keys()) if (!needed.ids.has(id)) removeTree(join(objects.files, id));
    const kept = [...blobs.keys()].filter((id) => needed.ids.has(id));
    const pack = ['pack-objects', '--quiet', '--window=0', join(store.objects.packs, 'pack')];
    const hash = await objects.git.line(pack, kept.map((id) => `${id}\n`).join(''));
    syncPath(store.objects.packs);
    // An index goes before its pack, so that git never finds one without the other.
    for (const name of packs.sort()) if (!name.startsWith(`pack-${hash}.`)) removeTree(join(store.objects.packs, name));
  };
  return { forgotten, freedBytes: unneeded.reduce((sum, [, bytes]) => sum + bytes, 0), run };
}

/** Changes the timelines in memory, and says how many checkpoints they lose. */
async function forgetOldest(timelines: Timeline[], needed: NeededObjects, maxBytes: number): Promise<number> {
  const treesOf = ({ bases = [] }: Operation): string[] => bases.flatMap(({ from, to }) => [from, to]);
  const kept = new Set<Timeline['checkpoints'][number]>();
  for (const { checkpoints, operations, lastRun, unfinished, task, turns } of timelines) {
    const pinned = [lastRun, unfinished, operations.at(-1), turns?.at(-1)].flatMap((it) =>
      it ? [it.from, it.to] : [],
    );
    for (const it of checkpoints) if (pinned.includes(it.id) || it === checkpoints.at(-1)) kept.add(it);
    const earlier = task?.delivery?.earlier?.map(({ tree }) => tree) ?? [];
    for (const tree of [task?.base, task?.delivered, ...earlier, ...(unfinished ? treesOf(unfinished) : [])])
      if (tree) await needed.add(tree);
  }
  for (const { tree } of kept) await needed.add(tree);
  const recent = timelines.flatMap(({ checkpoints }) =>
    checkpoints.length > MAX_CHECKPOINTS ? checkpoints.slice(-MAX_CHECKPOINTS * HEADROOM) : checkpoints,
  );
  recent.reverse().sort((a, b) => Number(a.isTurn ?? false) - Number(b.isTurn ?? false) || b.at.localeCompare(a.at));
  for (const checkpoint of recent) {
    if (!(await needed.add(checkpoint.tree, maxBytes))) break;
    kept.add(checkpoint);
  }
  const before = timelines.flatMap(({ checkpoints }) => checkpoints).length;
  for (const timeline of timelines) {
    timeline.checkpoints = timeline.checkpoints.filter((it) => kept.has(it));
    const ids = new Set(timeline.checkpoints.map(({ id }) => id));
    timeline.operations = timeline.operations.filter(({ from, to }) => ids.has(from) && ids.has(to));
    timeline.turns &&= timeline.turns.filter(({ from, to }) => ids.has(from) && ids.has(to));
    for (const tree of timeline.operations.flatMap(treesOf)) await needed.add(tree);
  }
  return before - kept.size;
}

class NeededObjects {
  readonly ids = new Set<string>();
  private readonly store: CheckpointStore;
  private readonly sizeOf: (id: string) => number;
  /** A file can have the very bytes of a listing, so having an id does not mean having all below it. */
  private readonly folders = new Set<string>();
  private bytes = 0;

  constructor(store: CheckpointStore, sizeOf: (id: string) => number) {
    this.store = store;
    this.sizeOf = sizeOf;
  }

  /** Adds all of a tree, unless that would take the sum past `maxBytes`. */
  async add(tree: string, maxBytes = Number.POSITIVE_INFINITY): Promise<boolean> {
    const { trees } = this.store;
    const [ids, folders] = [new Set<string>(), new Set<string>()];
    const pending = [await trees.load(tree)];
    for (const entry of pending) {
      if (!isSkipped(entry) && !this.ids.has(entry.id)) ids.add(entry.id);
      if (!isFolder(entry) || this.folders.has(entry.id) || folders.has(entry.id)) continue;
      folders.add(entry.id);
      for (const child of trees.list(entry).values()) pending.push(child);
    }
    const bytes = [...ids].reduce((sum, id) => sum + this.sizeOf(id), this.bytes);
    if (ids.size > 0 && bytes > maxBytes) return false;
    for (const id of ids) this.ids.add(id);
    for (const id of folders) this.folders.add(id);
    this.bytes = bytes;
    return true;
  }
}

function sizeOf(store: CheckpointStore): number {
  const paths = [store.objects.packs, store.objects.files].flatMap((folder) =>
    namesIn(folder).map((name) => join(folder, name)),
  );
  return paths.reduce((sum, path) => sum + statSync(path).size, 0);
}
