// Brings a workspace or a task's copy from the tree that it has to another. It deletes only what is in the store.
import { closeSync, openSync, readSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { SandyError, unless } from '../shared/errors.ts';
import { printable } from '../shared/text.ts';
import * as untrusted from '../untrusted/index.ts';
import { LARGE_BYTES } from './objects.ts';
import { locate, type Place, split } from './place.ts';
import type { Snapshot } from './snapshot.ts';
import type { CheckpointStore } from './store.ts';
import { type Difference, type Entry, isFolder, isGitName, isSkipped, OUTSIDE } from './trees.ts';

const OWNER_ALL = 0o700;

export async function writeTree(
  store: CheckpointStore,
  place: Place,
  { tree, startedMs, debris }: Snapshot,
  target: Entry,
  sandbox: untrusted.SandboxState,
): Promise<void> {
  const { trees, objects } = store;
  const steps = trees.differences(tree, target).filter(([path]) => path !== OUTSIDE);
  const requireUntouched = ([path, before]: Difference): void => {
    const found = untrusted.statAt(locate(place, path));
    const isNewer = found && found.kind !== 'folder' && Math.min(found.mtimeMs, found.ctimeMs) > startedMs + 1;
    if (isNewer && before?.kind !== 'special') throw changedMeanwhile(path);
  };
  for (const path of debris) untrusted.removeEntry(...split(place, path), sandbox);
  // A read-only directory is opened for as long as it is written.
  const closed = new Set(steps.filter(([, before]) => isFolder(before) && (before.mode & OWNER_ALL) !== OWNER_ALL));
  for (const [path] of closed) untrusted.unlockFolder(...split(place, path));

  const remove = (step: Difference): void => {
    requireUntouched(step);
    // A directory that still holds something, such as a lock of git's, stays.
    unless(step[2] ? [] : ['ENOTEMPTY', 'EEXIST'], () => untrusted.removeEntry(...split(place, step[0]), sandbox));
  };
  const removals = steps
    .filter(
      ([, before, after]) => before && !isSkipped(after) && (before.kind !== after?.kind || after.kind === 'link'),
    )
    .reverse();
  // What is in the way of something goes first, and the rest last: a ref may be moving from one file to another.
  const replaced = new Set(removals.flatMap(([path, , after]) => (after ? path : [])));
  const isInTheWay = (path: string): boolean => path !== '.' && (replaced.has(path) || isInTheWay(dirname(path)));
  for (const step of removals.filter(([path]) => isInTheWay(path))) remove(step);
  for (const [path, before, after] of steps)
    if (isFolder(after) && !isFolder(before)) untrusted.makeFolder(...split(place, path), sandbox, OWNER_ALL);
  const leaves = steps.filter(([, , after]) => after?.kind === 'file' || after?.kind === 'link');
  const ordered = [false, true].flatMap((isLate) => leaves.filter(([path]) => namesObjects(path) === isLate));
  for await (const batch of objects.readEach(ordered, ([, , after]) => after as Entry)) {
    for (const [step, bytes] of batch) {
      const [path, , entry] = step as [string, unknown, Entry];
      const [root, rest] = split(place, path);
      requireUntouched(step);
      if (entry.kind === 'link') untrusted.makeLink(root, rest, bytes ?? '', sandbox);
      else untrusted.writeFileAtomic(root, rest, bytes ?? copier(objects.pathOf(entry)), sandbox, entry.mode);
    }
  }
  for (const step of removals.filter(([path]) => !isInTheWay(path))) remove(step);
  for (const step of steps.toReversed()) {
    const [path, before, after] = step;
    const hasOtherMode = before?.mode !== after?.mode || before?.kind !== after?.kind || closed.has(step);
    if (hasOtherMode && (isFolder(after) || after?.kind === 'unreadable'))
      untrusted.setMode(...split(place, path), after.mode & 0o7777);
  }
  const parents = new Set(steps.map(([path]) => dirname(locate(place, path))));
  for (const folder of parents) untrusted.syncFolderAt(folder);
}

/** Refs and the index are written last, so that git never finds one whose objects are missing. */
function namesObjects(path: string): boolean {
  const names = path.split('/');
  const start = names.findIndex(isGitName);
  return start >= 0 && !names.includes('objects', start);
}

function copier(source = ''): (target: number) => void {
  return (target) => {
    const descriptor = openSync(source, 'r');
    const buffer = Buffer.allocUnsafe(LARGE_BYTES);
    try {
      for (let count = readSync(descriptor, buffer); count > 0; count = readSync(descriptor, buffer))
        writeFileSync(target, buffer.subarray(0, count));
    } finally {
      closeSync(descriptor);
    }
  };
}

function changedMeanwhile(path: string): SandyError {
  return new SandyError(
    'changed_meanwhile',
    `${printable(path)} changed while sandy was writing, so it stopped there.`,
    'Run the same command again. It keeps that change, and finishes the rest.',
  );
}
