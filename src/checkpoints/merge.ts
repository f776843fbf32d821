// A three-way merge of trees in the store. Undo, apply and refresh are each one of these, written out afterwards.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { newRepository, type ScratchRepository } from './git/scratch.ts';
import type { CheckpointStore } from './store.ts';
import { below, type Entry, isFolder, isGitName, isSame, isSkipped, type Slot } from './trees.ts';

/** The merge takes the change from `base` to `theirs`, and makes it to `ours`. */
export interface Sides<T = Slot> {
  base: T;
  ours: T;
  theirs: T;
}

export interface Conflict {
  /** A file, or the work tree of a repository. */
  path: string;
  reason: string;
}

export interface MergeRules {
  /** Where both sides changed a path, `theirs` wins. */
  force?: boolean;
  /** Merges what is named `.git`. Without it, git directories are merged like any other. */
  git?(merge: Merge, path: string, sides: Sides): Slot | Promise<Slot>;
  /** The last write towards `theirs` was cut short, so a path that is missing is not the user's doing. */
  resumes?: boolean;
}

const MAX_TEXT_BYTES = 16 << 20;

/** The value that a merge gives, if no two changes collide. */
export function pick<T>(
  { base, ours, theirs }: Sides<T>,
  equal: (one: T, other: T) => boolean = Object.is,
): { value: T } | undefined {
  if (equal(base, theirs) || equal(ours, theirs)) return { value: ours };
  return equal(base, ours) ? { value: theirs } : undefined;
}

export function mapSides<T, U>({ base, ours, theirs }: Sides<T>, map: (side: T) => U): Sides<U> {
  return { base: map(base), ours: map(ours), theirs: map(theirs) };
}

export async function awaitSides<T>({ base, ours, theirs }: Sides<Promise<T>>): Promise<Sides<T>> {
  return { base: await base, ours: await ours, theirs: await theirs };
}

export class Merge {
  readonly store: CheckpointStore;
  readonly rules: MergeRules;
  readonly conflicts: Conflict[] = [];
  /** Paths whose change could not be made, since the store lacks what it would write or remove. */
  readonly uncovered: string[] = [];
  private scratch: ScratchRepository | undefined;

  constructor(store: CheckpointStore, rules: MergeRules = {}) {
    this.store = store;
    this.rules = rules;
  }

  async run(sides: Sides<Entry>): Promise<Entry> {
    return (await this.entry('', sides)) ?? this.store.trees.folder([], 0);
  }

  /** Notes a collision, and gives the side that stands. */
  collide<T>(path: string, reason: string, { ours, theirs }: Pick<Sides<T>, 'ours' | 'theirs'>): T {
    if (this.rules.force) return theirs;
    this.conflicts.push({ path, reason });
    return ours;
  }

  async entry(path: string, given: Sides): Promise<Slot> {
    if (isSame(given.base, given.theirs) || isSame(given.ours, given.theirs)) return given.ours;
    // A socket or a FIFO holds no data, so it can go and need not come.
    const sides = mapSides(given, (side) => (side?.kind === 'special' ? undefined : side));
    const { base, ours, theirs } = sides;
    if (isSkipped(theirs) || isSkipped(ours) || (isSkipped(base) && !theirs)) return this.skipped(path, sides);
    if (!isFolder(base) && !isFolder(ours) && !isFolder(theirs)) return this.leaf(path, sides);

    const { trees } = this.store;
    const conflicts = this.conflicts.length;
    const leaf = await this.leaf(
      path,
      mapSides(sides, (side) => (isFolder(side) || isSkipped(side) ? undefined : side)),
    );
    const children = await this.children(path, sides);
    const holdsAny = children.some(([, child]) => child);
    if (!holdsAny && (leaf || !pick(mapSides(sides, isFolder))?.value)) return leaf;
    if (leaf) {
      this.conflicts.length = conflicts;
      const holdsSkipped = trees.entries(ours).some(([, entry]) => isSkipped(entry) && entry.kind !== 'special');
      if (holdsSkipped) return this.blocked(path, ours);
      const whole = isFolder(theirs) ? this.entry(path, { base: undefined, ours: undefined, theirs }) : theirs;
      return this.collide(path, 'is a directory on one side and a file on the other', { ours, theirs: await whole });
    }
    const modes = mapSides(sides, (side) => (isFolder(side) ? side.mode : undefined));
    const mode = (this.rules.resumes ? undefined : pick(modes)?.value) ?? modes.theirs ?? modes.ours ?? modes.base;
    return trees.folder(children, mode ?? 0);
  }

  private async children(path: string, sides: Sides): Promise<[string, Slot][]> {
    const { trees } = this.store;
    const listings = mapSides(sides, (side) => trees.list(side));
    const children: [string, Slot][] = [];
    for (const name of trees.namesIn(sides.ours, sides.theirs, sides.base)) {
      const child = mapSides(listings, (listing) => listing.get(name));
      const isUntouched = isSame(child.base, child.theirs) || isSame(child.ours, child.theirs);
      if (isUntouched) children.push([name, child.ours]);
      else if (isGitName(name) && this.rules.git)
        children.push([name, await this.rules.git(this, below(path, name), child)]);
      else children.push([name, await this.entry(below(path, name), child)]);
    }
    return children;
  }

  private skipped(path: string, { base, ours, theirs }: Sides): Slot {
    const isLocked = ours?.kind === 'unreadable' && isSame(base, ours) && theirs && !isSkipped(theirs);
    // Its content could not be read, but its permissions can be given back.
    if (isLocked && theirs.kind !== 'link' && ours.mode % 0o10000 !== theirs.mode)
      return { ...ours, mode: (ours.mode & ~0o7777) | theirs.mode };
    if (this.rules.resumes && ours?.kind === 'unreadable' && theirs?.kind === 'unreadable') return theirs;
    if (isSkipped(ours) && theirs && !isSkipped(theirs)) return this.blocked(path, ours);
    if (ours || theirs) this.uncovered.push(path);
    return ours;
  }

  private blocked(path: string, ours: Slot): Slot {
    const why = ours?.kind === 'hidden' ? 'is hidden' : 'holds what no checkpoint covers';
    if (this.rules.force) this.uncovered.push(path);
    else this.conflicts.push({ path, reason: `${why}, so sandy will not replace it` });
    return ours;
  }

  private async leaf(path: string, sides: Sides): Promise<Slot> {
    const { base, ours, theirs } = sides;
    const picked = pick(sides, isSame);
    if (picked) return picked.value;
    if (!ours && this.rules.resumes) return theirs;
    if (!ours || !theirs) return this.collide(path, 'was deleted on one side and changed on the other', sides);
    if (ours.kind !== 'file' || theirs.kind !== 'file') return this.collide(path, 'was changed on both sides', sides);
    const common = base?.kind === 'file' ? base : undefined;
    const mode = pick({ base: common?.mode, ours: ours.mode, theirs: theirs.mode })?.value ?? ours.mode;
    const content =
      pick<Slot>({ base: common, ours, theirs }, (one, other) => one?.id === other?.id)?.value ??
      (common && (await this.text({ base: common, ours, theirs })));
    if (content) return { kind: 'file', mode, size: content.size, id: content.id };
    return this.collide(
      path,
      common ? 'was changed in the same place on both sides' : 'was added on both sides',
      sides,
    );
  }

  /** `undefined` for binary files, and for changes that overlap. */
  private async text(sides: Sides<Entry>): Promise<Pick<Entry, 'id' | 'size'> | undefined> {
    const { objects } = this.store;
    if (Object.values(sides).some(({ size }) => size > MAX_TEXT_BYTES)) return undefined;
    this.scratch ??= newRepository(this.store);
    const { workTree, git } = this.scratch;
    const names = ['ours', 'base', 'theirs'] as const;
    for (const name of names) writeFileSync(join(workTree, name), await objects.read(sides[name]));
    const { status } = await git.attempt(['merge-file', '--quiet', ...names]);
    return status === 0 ? objects.addBytes(readFileSync(join(workTree, 'ours'))) : undefined;
  }
}
