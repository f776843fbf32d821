// A checkpoint is a tree of listings. Unlike git's trees they hold exact modes, empty directories, entries named
// `.git`, and a mark for each thing that was skipped.
import { constants } from 'node:fs';
import { blobId, type ObjectStore } from './objects.ts';

/** Why a checkpoint has only the name of something. */
export type SkipReason = 'dependencies' | 'ignored' | 'large' | 'hidden' | 'unreadable' | 'special' | 'too many';

export interface Entry {
  kind: 'file' | 'link' | 'folder' | SkipReason;
  /** Permission bits. A skipped entry also has the bits that give its type. */
  mode: number;
  /** Bytes. 0 for a directory. */
  size: number;
  /** Of the content, the link's target or the listing. A skipped file has its time of change here. */
  id: string;
}

export type Listing = ReadonlyMap<string, Entry>;
/** What is at a path, if anything. */
export type Slot = Entry | undefined;
export type Difference = [path: string, before: Slot, after: Slot];

/** The name, in the top listing, of a git directory that lies outside the workspace. No file can have it. */
export const OUTSIDE = '\0';

/** Matches the text of a listing that may have a skipped entry. */
export const SKIPPED_ROW = /"(dependencies|ignored|large|hidden|unreadable|special|too many)"/;

const EMPTY: Listing = new Map();

export function isFolder(entry: Slot): entry is Entry & { kind: 'folder' } {
  return entry?.kind === 'folder';
}

/** For the mode of a stat or of a skipped entry, which has the bits that give its type. */
export function isFolderMode(mode: number): boolean {
  return (mode & constants.S_IFMT) === constants.S_IFDIR;
}

export function isSkipped(entry: Slot): entry is Entry & { kind: SkipReason } {
  return entry !== undefined && entry.kind !== 'file' && entry.kind !== 'link' && entry.kind !== 'folder';
}

export function isSame(one: Slot, other: Slot): boolean {
  return one?.id === other?.id && one?.kind === other?.kind && one?.mode === other?.mode && one?.size === other?.size;
}

export function isGitName(name: string): boolean {
  return name === '.git' || name === OUTSIDE;
}

export function below(folder: string, name: string): string {
  return folder && name ? `${folder}/${name}` : folder || name;
}

export function nameOf(path: string): string {
  return path.slice(path.lastIndexOf('/') + 1);
}

/** A relative path with all below it. The empty path is the top. */
export function covers(folder: string, path: string): boolean {
  return folder === '' || path === folder || path.startsWith(`${folder}/`);
}

export function rootEntry(id: string): Entry {
  return { kind: 'folder', mode: 0, size: 0, id };
}

/** The listings that are in memory. With each one, all those below it are too, so that no step but `load` waits. */
export class Trees {
  private readonly objects: ObjectStore;
  private readonly texts = new Map<string, string>();
  private readonly parsed = new Map<string, Listing>();

  constructor(objects: ObjectStore) {
    this.objects = objects;
  }

  /** For a listing that is stored already. */
  remember(id: string, text: string): void {
    this.texts.set(id, text);
  }

  textOf(id: string): string {
    const text = this.texts.get(id);
    if (text === undefined) throw new Error(`the listing ${id} was not loaded`);
    return text;
  }

  async load(id: string): Promise<Entry> {
    for (let level = [id]; level.length > 0; ) {
      const missing = [...new Set(level)].filter((it) => !this.texts.has(it));
      const blobs = await this.objects.readBlobs(missing);
      for (const [index, it] of missing.entries()) this.texts.set(it, String(blobs[index]));
      level = missing.flatMap((it) => [...this.list(rootEntry(it)).values()].filter(isFolder).map(({ id }) => id));
    }
    return rootEntry(id);
  }

  /** Empty for anything but a directory. */
  list(entry: Slot): Listing {
    if (!isFolder(entry)) return EMPTY;
    let listing = this.parsed.get(entry.id);
    if (!listing) {
      const rows: [string, Entry['kind'], number, number, string][] = JSON.parse(this.textOf(entry.id));
      listing = new Map(rows.map(([name, kind, mode, size, id]) => [name, { kind, mode, size, id }]));
      this.parsed.set(entry.id, listing);
    }
    return listing;
  }

  folder(entries: Iterable<readonly [string, Slot]>, mode: number): Entry {
    const rows = [...entries].flatMap(([name, it]) => (it ? [[name, it.kind, it.mode, it.size, it.id] as const] : []));
    const text = JSON.stringify(rows.sort(([one], [other]) => (one < other ? -1 : 1)));
    const bytes = Buffer.from(text);
    const id = blobId(bytes);
    if (!this.texts.has(id)) this.objects.addBlob(bytes, id);
    this.texts.set(id, text);
    return { kind: 'folder', mode, size: 0, id };
  }

  at(top: Slot, path: string): Slot {
    return (path ? path.split('/') : []).reduce((entry, name) => this.list(entry).get(name), top);
  }

  /** The names that any of these directories has. */
  namesIn(...folders: Slot[]): string[] {
    return [...new Set(folders.flatMap((folder) => [...this.list(folder).keys()]))].sort();
  }

  /** `top` with these paths set or removed. Missing parents are made, with their modes in `model` if it has them. */
  with(top: Slot, changes: Iterable<readonly [string, Slot]>, model?: Slot): Slot {
    const nested = new Map<string, [string, Slot][]>();
    let result = top;
    for (const [path, entry] of changes) {
      const [name = '', ...rest] = path.split('/');
      if (path === '') result = entry;
      else if (!nested.get(name)?.push([rest.join('/'), entry])) nested.set(name, [[rest.join('/'), entry]]);
    }
    const [before, modelled] = [this.list(result), this.list(model)];
    const updates = [...nested]
      .map(([name, list]) => [name, this.with(before.get(name), list, modelled.get(name))] as const)
      .filter(([name, entry]) => !isSame(entry, before.get(name)));
    if (updates.length === 0) return result;
    const mode = [result, model].find(isFolder)?.mode ?? 0o755;
    return this.folder(new Map<string, Slot>([...before, ...updates]), mode);
  }

  /** `top` with these paths as `source` has them. A parent that this empties goes too, unless `source` has it. */
  graft(top: Entry, source: Entry, paths: string[]): Entry {
    const grafts = paths.map((path) => [path, this.at(source, path)] as const);
    let result = this.with(top, grafts, source) as Entry;
    for (const path of paths) {
      const parents = [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index)).reverse();
      for (const parent of parents) {
        const entry = this.at(result, parent);
        if (isFolder(entry) && this.list(entry).size === 0 && !isFolder(this.at(source, parent)))
          result = this.with(result, [[parent, undefined]]) as Entry;
      }
    }
    return result;
  }

  /** Each path at which two trees differ, a directory before what it holds. `enters` can pass over a path. */
  differences(before: Slot, after: Slot, enters: (name: string) => boolean = () => true): Difference[] {
    const found: Difference[] = [];
    const compare = (folder: string, one: Slot, other: Slot): void => {
      const [left, right] = [this.list(one), this.list(other)];
      for (const name of this.namesIn(one, other)) {
        const [a, b] = [left.get(name), right.get(name)];
        if (isSame(a, b) || !enters(name)) continue;
        found.push([below(folder, name), a, b]);
        if (isFolder(a) || isFolder(b)) compare(below(folder, name), a, b);
      }
    };
    compare('', before, after);
    return found;
  }

  /** All that lies below `top`, a directory before what it holds. */
  entries(top: Slot, enters?: (name: string) => boolean): [path: string, entry: Entry][] {
    return this.differences(undefined, top, enters).map(([path, , entry]) => [path, entry as Entry]);
  }

  /** The entries outside git directories whose row in a listing matches `row`. It parses no listing that lacks one. */
  search(top: Slot, row: RegExp, test: (name: string, entry: Entry) => boolean, folder = ''): [string, Entry][] {
    if (!isFolder(top)) return [];
    const text = this.textOf(top.id);
    if (!row.test(text) && !text.includes('"folder"')) return [];
    return [...this.list(top)].flatMap(([name, entry]): [string, Entry][] => {
      const path = below(folder, name);
      if (test(name, entry)) return [[path, entry]];
      return isGitName(name) ? [] : this.search(entry, row, test, path);
    });
  }
}
