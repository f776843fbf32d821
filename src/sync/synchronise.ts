// Brings a directory of the host's and its twin in a pod to the same content.
import type { FolderRules } from '../link/sidecar.ts';
import * as untrusted from '../untrusted/index.ts';
import { type Entry, type Listing, lineage } from './listing.ts';
import { receiveChanges } from './receive.ts';
import { type Changes, capped, pathsOf, reconcile } from './reconcile.ts';
import { type HashCache, scan } from './scan.ts';
import { sendChanges } from './transfer.ts';

/** The directory in the pod. Nothing that it gives is trusted. */
export interface Twin {
  /** `base` is what it probably holds, and `host` what the host has now. */
  list(base: Listing, host: Listing): Promise<Listing>;
  read(changes: Changes): Promise<AsyncIterable<Buffer>>;
  /** Gives what it has changed. `undefined` is a removal. */
  write(transfer: AsyncIterable<Buffer>): Promise<[path: string, entry: Entry | undefined][]>;
}

export interface Pair extends FolderRules {
  root: string;
  twin: Twin;
  /** What both last had. It is kept up to date path by path, so it is true also after a failure. */
  base: Listing;
  cache: HashCache;
  /** As in `Receiver`. */
  draft: string;
  /** The most that the pod's files may take on the host. */
  maxBytes: number;
  /** A path for which this is true is not sent, and counts as one that could not be brought across. */
  withholds?(path: string): boolean;
  /** Hears how many paths a pass is about to carry. */
  onTransfer?(count: number): void;
  willPull?(path: string, entry: Entry | undefined): void;
}

/** An agent at work changes files during a pass. Further passes let a commit's objects and its ref arrive together. */
const MAX_PASSES = 3;

/** Gives the paths that could not be brought across. With `isTwinUnchanged`, the pod is taken to hold `base`. */
export async function synchronise(pair: Pair, { isTwinUnchanged = false } = {}): Promise<string[]> {
  const { base, twin } = pair;
  for (let pass = 1; ; pass++) {
    const host = await scanHost(pair);
    const pod = isTwinUnchanged ? new Map(base) : capped(await twin.list(base, host), pair.maxBytes);
    const { pull, push, agreed, unreadable } = reconcile(base, host, pod);
    for (const path of agreed) settle(base, path, host.get(path));
    const open = new Set([...pathsOf(pull), ...pathsOf(push)]);
    const planned = open.size;
    pair.onTransfer?.(planned);
    const done = (path: string, entry: Entry | undefined): void => {
      if (open.delete(path)) settle(base, path, entry);
    };
    if (pathsOf(pull).length > 0) await fetchChanges(pair, pull, host, done);
    const sent = { ...push, writes: push.writes.filter((path) => !pair.withholds?.(path)) };
    if (pathsOf(sent).length > 0) for (const row of await twin.write(sendChanges(pair.root, sent))) done(...row);
    // A directory that still holds something, such as dependencies, stays, and the next pass makes it on the other side.
    for (const path of [...pull.removals, ...push.removals])
      if (base.get(path)?.startsWith('folder')) done(path, undefined);
    if (open.size === planned || isTwinUnchanged || pass === MAX_PASSES) return [...unreadable, ...outermost(open)];
  }
}

async function fetchChanges(
  { root, twin, draft, maxBytes, willPull }: Pair,
  changes: Changes,
  host: Listing,
  didChange: (path: string, entry: Entry | undefined) => void,
): Promise<void> {
  const asked = new Set(pathsOf(changes));
  // On a disk that ignores case, a new name can lead to another file.
  const isTaken = (path: string): boolean => !host.has(path) && untrusted.statAt(`${root}/${path}`) !== undefined;
  await receiveChanges(await twin.read(changes), {
    root,
    draft,
    maxBytes,
    syncsEachFile: true,
    accepts: ({ path }) => asked.delete(path) && !isTaken(path),
    willChange: willPull,
    didChange,
  });
}

/** The cap is on what the pod sends, and not on what the host has. */
export function scanHost({ root, skips, skipsDotFiles, cache }: Pair): Promise<Listing> {
  return scan(root, { skips, skipsDotFiles, cache });
}

export function settle(base: Listing, path: string, entry: Entry | undefined): void {
  if (entry === undefined) base.delete(path);
  else base.set(path, entry);
}

function outermost(paths: Set<string>): string[] {
  return [...paths].filter((path) => ![...lineage(path)].some((it) => it !== path && paths.has(it)));
}
