// Decides which way each path goes between the host's copy of a directory and a pod's.
import { bytesOf, type Listing, lineage, UNREADABLE } from './listing.ts';

/** What one side sends the other, in the order in which it can be carried out. */
export interface Changes {
  removals: string[];
  writes: string[];
}

export interface Reconciled {
  pull: Changes;
  push: Changes;
  /** The paths that both sides have changed in the same way. */
  agreed: string[];
  /** What a side cannot read. Nothing is done at or below these. */
  unreadable: string[];
}

/** Pure. `base` is what both last had. Where both have changed a path the pod wins, since that is the agent's work. */
export function reconcile(base: Listing, host: Listing, pod: Listing): Reconciled {
  const paths = [...new Set([...base.keys(), ...host.keys(), ...pod.keys()])].sort();
  const unreadable = paths.filter((path) => host.get(path) === UNREADABLE || pod.get(path) === UNREADABLE);
  const closed = new Set(unreadable);
  const open = closed.size === 0 ? paths : paths.filter((path) => ![...lineage(path)].some((it) => closed.has(it)));
  const differing = open.filter((path) => host.get(path) !== pod.get(path));
  const changes = (from: Listing, chosen: string[]): Changes => ({
    removals: chosen.filter((path) => !from.has(path)).reverse(),
    writes: chosen.filter((path) => from.has(path)),
  });
  const isPulled = (path: string): boolean => pod.get(path) !== base.get(path);
  return {
    pull: changes(pod, differing.filter(isPulled)),
    push: changes(
      host,
      differing.filter((path) => !isPulled(path)),
    ),
    agreed: open.filter((path) => host.get(path) === pod.get(path) && isPulled(path)),
    unreadable,
  };
}

export function pathsOf({ removals, writes }: Changes): string[] {
  return [...removals, ...writes];
}

/** Marks the largest files as unreadable until the rest fit. */
export function capped(listing: Listing, maxBytes: number): Listing {
  let excess = -maxBytes;
  for (const entry of listing.values()) excess += bytesOf(entry);
  if (excess <= 0) return listing;
  const result = new Map(listing);
  for (const [path, entry] of [...listing].sort(([, a], [, b]) => bytesOf(b) - bytesOf(a))) {
    if (excess <= 0) break;
    result.set(path, UNREADABLE);
    excess -= bytesOf(entry);
  }
  return result;
}
