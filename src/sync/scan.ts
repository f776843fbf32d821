// Lists a directory tree that an agent can write.
import { closeSync, readSync, type Stats } from 'node:fs';
import { setImmediate } from 'node:timers/promises';
import type { FolderRules } from '../link/sidecar.ts';
import * as untrusted from '../untrusted/index.ts';
import {
  type Entry,
  fileEntry,
  folderEntry,
  isPlainPath,
  type Listing,
  linkEntry,
  MAX_ENTRIES,
  newHash,
  UNREADABLE,
} from './listing.ts';

/** By path: the stat data of a file when it was last read, and its entry then. */
export type HashCache = Map<string, [stamp: string, entry: Entry]>;

export interface ScanOptions extends FolderRules {
  /** The scan brings it up to date. */
  cache: HashCache;
  /** A larger file counts as unreadable, and so do those past twice this in all. A sparse one could take days to read. */
  maxBytes?: number;
  /** A directory that takes the listing past this counts as unreadable. Default: `MAX_ENTRIES`. */
  maxEntries?: number;
  /** Of these directories, gives those to look into. The others are listed as empty. Default: all. */
  enters?(folders: string[], listing: Listing): Promise<string[]>;
}

/** File systems stamp with a coarse clock, so a file that changed this recently can change again under one stamp. */
const RACY_MS = 2000;
/** A supervisor relays a terminal meanwhile. */
const YIELD_EVERY_MS = 10;
const CHUNK_BYTES = 256 << 10;

/** Sockets, FIFOs and devices are left out. Throws if the root cannot be read, which must not pass for an empty one. */
export function scan(root: string, options: ScanOptions): Promise<Listing> {
  return new Scanner(root, options).run();
}

/** Reads an open file up to this size, which it may have outgrown meanwhile, and closes it. */
export function* chunksOf(descriptor: number, size: number): Generator<Buffer> {
  try {
    for (let left = size; left > 0; ) {
      const buffer = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, left));
      const count = readSync(descriptor, buffer);
      if (count === 0) return;
      left -= count;
      yield buffer.subarray(0, count);
    }
  } finally {
    closeSync(descriptor);
  }
}

class Scanner {
  private readonly root: string;
  private readonly options: ScanOptions;
  private readonly skips: Set<string>;
  private readonly listing: Listing = new Map();
  private readonly startedMs = Date.now();
  private bytes = 0;
  private yieldedAt = performance.now();

  constructor(root: string, options: ScanOptions) {
    this.root = root;
    this.options = options;
    this.skips = new Set(options.skips);
  }

  async run(): Promise<Listing> {
    const { listing } = this;
    const { cache, enters } = this.options;
    // One depth at a time, so that `enters` is asked few times.
    for (let level = ['']; level.length > 0; ) {
      const next: string[] = [];
      for (const folder of level) await this.list(folder, next);
      level = enters ? await enters(next, listing) : next;
    }
    for (const path of cache.keys()) if (!listing.has(path)) cache.delete(path);
    return listing;
  }

  private async list(folder: string, subfolders: string[]): Promise<void> {
    const { root, listing } = this;
    const found: [name: string, stats: Stats][] = [];
    const isReadable = untrusted.statEach(`${root}/${folder}`, (name, stats) => found.push([name, stats]));
    const reader = new untrusted.FolderReader(root, folder);
    const pathOf = (name: string): string => (folder ? `${folder}/${name}` : name);
    try {
      const { maxEntries = MAX_ENTRIES } = this.options;
      if (!folder && found.length > maxEntries)
        throw new Error(`${root} has more than ${maxEntries.toLocaleString('en-US')} entries`);
      const fits = listing.size + found.length <= maxEntries && found.every(([name]) => isPlainPath(pathOf(name)));
      if (!isReadable || !reader.isOpen || !fits) {
        if (!folder) throw new Error(`${root} cannot be read`);
        listing.set(folder, UNREADABLE);
        return;
      }
      for (const [name, stats] of found) {
        const path = pathOf(name);
        if (this.isSkipped(path, name)) continue;
        if (stats.isFile()) listing.set(path, await this.describeFile(reader, name, path, stats));
        else if (stats.isSymbolicLink()) {
          const target = reader.link(name);
          listing.set(path, target ? linkEntry(target) : UNREADABLE);
        } else if (stats.isDirectory()) {
          listing.set(path, folderEntry(stats.mode));
          subfolders.push(path);
        }
      }
    } finally {
      reader.close();
    }
    await this.pause();
  }

  private isSkipped(path: string, name: string): boolean {
    return this.skips.has(path) || untrusted.isScratchName(name) || (!!this.options.skipsDotFiles && name[0] === '.');
  }

  private async describeFile(reader: untrusted.FolderReader, name: string, path: string, stats: Stats): Promise<Entry> {
    const { cache, maxBytes = Number.POSITIVE_INFINITY } = this.options;
    if (stats.size > maxBytes || this.bytes + stats.size > 2 * maxBytes) return UNREADABLE;
    this.bytes += stats.size;
    const stamp = `${stats.size} ${stats.ctimeMs} ${stats.ino}`;
    const known = cache.get(path);
    if (known?.[0] === stamp) return known[1];
    const file = reader.open(name);
    if (!file) return UNREADABLE;
    const hash = newHash();
    let bytes = 0;
    for (const chunk of chunksOf(file.descriptor, stats.size)) {
      hash.update(chunk);
      bytes += chunk.length;
      await this.pause();
    }
    const entry = fileEntry(stats.mode, bytes, hash);
    if (stats.ctimeMs < this.startedMs - RACY_MS) cache.set(path, [stamp, entry]);
    return entry;
  }

  private async pause(): Promise<void> {
    if (performance.now() - this.yieldedAt < YIELD_EVERY_MS) return;
    await setImmediate();
    this.yieldedAt = performance.now();
  }
}
