// A protected file is "held" while git has moved on and the host's copy has not. Its index entry then has the
// skip-worktree bit, so that no commit on either side takes the old copy for a change. A file that git has removed has
// no entry, and is listed in `info/exclude` in its place. The record of both lies in the git directory.
import { asObject, parseObject } from '../json.ts';
import { isWithin } from '../paths.ts';
import { type IndexEntry, indexEntries, isSparse, type Repository, updateIndex } from './repository.ts';

export const HOLDS_FILE = 'sandy-holds.json';

export interface Holds {
  /** By path in the work tree: the index's version before the hold began. Empty if it had none. */
  held: Map<string, string>;
  /** The held paths that have left the index. */
  removed: string[];
  /** Held paths on which the user had set the bit already. It stays when the hold ends. */
  ownBits: string[];
  /** Held paths that also have the assume-unchanged bit. In a sparse checkout git clears the other one by itself. */
  assumed: string[];
  /** Only while a command runs: the protected paths below which it may add entries. */
  covered: string[];
}

/** What `settle` needs to know of the host's copies. The sandbox cannot see all of them. */
export interface HostCopies {
  /** Those of `paths` whose copy is what git would check out: the entry's content, or with no entry, nothing. */
  upToDate(paths: string[], entries: ReadonlyMap<string, IndexEntry>): string[];
  /** True for a file whose bit is needed even while its entry is unchanged. */
  staysHeld?(path: string): boolean;
  /** True for a file that the agent has in an overlay. Without an entry it is untracked, and must not be ignored. */
  isInOverlay(path: string): boolean;
}

const SUBMODULE = /^160000 /;

/** The agent can write the record, so a path that leaves the work tree or enters a git directory is dropped. */
export function parseHolds(text: string | undefined): Holds {
  const { held, removed, ownBits, assumed, covered } = parseObject(text) ?? {};
  const paths = (list: unknown): string[] => (Array.isArray(list) ? list.filter(isPlainPath) : []);
  const isHold = (entry: [string, unknown]): entry is [string, string] =>
    isPlainPath(entry[0]) && typeof entry[1] === 'string' && /^(\d{6} [0-9a-f]{40,64})?$/.test(entry[1]);
  const holds = new Map(Object.entries(asObject(held)).filter(isHold));
  return {
    held: holds,
    removed: paths(removed).filter((path) => holds.has(path)),
    ownBits: paths(ownBits),
    assumed: paths(assumed),
    covered: paths(covered),
  };
}

/** `undefined` when there is nothing to record. */
export function holdsText({ held, ...lists }: Holds): string | undefined {
  if (held.size + lists.covered.length === 0) return undefined;
  return `${JSON.stringify({ format: 1, held: Object.fromEntries(held), ...lists })}\n`;
}

/** Sets skip-worktree where the index now differs from the host's copy, and gives the holds that remain. Idempotent. */
export async function settle(repository: Repository, holds: Holds, copies: HostCopies): Promise<Holds> {
  const entries = indexEntries(repository, [...holds.covered, ...outside(holds.covered, [...holds.held.keys()])]);
  const candidates = new Map([...[...entries.keys()].map((path): [string, string] => [path, '']), ...holds.held]);
  const versionOf = (path: string): string => entries.get(path)?.version ?? '';
  const moved = [...candidates].filter(([path, was]) => versionOf(path) !== was).map(([path]) => path);
  // A missing file on which the user set skip-worktree is outside their sparse checkout, and git is right to leave it
  // out.
  const leftOut = copies.upToDate(
    moved.filter((path) => holds.ownBits.includes(path)),
    new Map(),
  );
  const upToDate = new Set([...leftOut, ...copies.upToDate(moved, entries)]);
  const isNeeded = ([path, was]: [string, string]): boolean =>
    !SUBMODULE.test(versionOf(path) || was) &&
    (versionOf(path) === was ? was !== '' && copies.staysHeld?.(path) === true : !upToDate.has(path));
  const held = new Map([...candidates].filter(isNeeded));

  const wantsBit = (path: string): boolean => held.has(path) || holds.ownBits.includes(path);
  const wrong = [...entries].filter(([path, entry]) => !entry.isUnmerged && entry.skipsWorkTree !== wantsBit(path));
  const paths = wrong.map(([path]) => path);
  await updateIndex(repository, '--skip-worktree', paths.filter(wantsBit));
  await updateIndex(
    repository,
    '--no-skip-worktree',
    paths.filter((path) => !wantsBit(path)),
  );
  const markable = (list: string[]): string[] => list.filter((path) => entries.get(path)?.isUnmerged === false);
  const assumed = held.size > 0 && isSparse(repository) ? markable([...held.keys()]) : [];
  await updateIndex(repository, '--assume-unchanged', assumed);
  await updateIndex(repository, '--no-assume-unchanged', markable(holds.assumed.filter((path) => !held.has(path))));
  return {
    held,
    assumed,
    removed: [...held.keys()].filter((path) => !entries.has(path) && !copies.isInOverlay(path)),
    ownBits: holds.ownBits.filter((path) => held.has(path)),
    covered: [],
  };
}

/** Lets git see these held files again, until the next `settle`. */
export async function liftHolds(repository: Repository, { assumed }: Holds, paths: string[]): Promise<void> {
  await updateIndex(repository, '--no-skip-worktree', paths);
  await updateIndex(
    repository,
    '--no-assume-unchanged',
    paths.filter((path) => assumed.includes(path)),
  );
}

export function isCovered(tops: readonly string[], path: string): boolean {
  return tops.some((top) => isWithin(top, path));
}

export function outside(tops: readonly string[], paths: readonly string[]): string[] {
  return paths.filter((path) => !isCovered(tops, path));
}

function isPlainPath(path: unknown): path is string {
  return (
    typeof path === 'string' && !path.includes('\0') && !path.split('/').some((name) => /^(\.{0,2}|\.git)$/i.test(name))
  );
}
