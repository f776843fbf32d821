// Reads a workspace or a task's copy into the store. It writes nothing there.
import { hideMatcher } from '../protection/hide.ts';
import { SandyError } from '../shared/errors.ts';
import * as untrusted from '../untrusted/index.ts';
import { foldName, ignoresCase } from '../workspace/spellings.ts';
import { ignoredAmong } from './git/ignored.ts';
import { locate, type Place, split } from './place.ts';
import { type CachedFolder, readStatCache, STAMP_LENGTH, type StatCache, writeStatCache } from './stat-cache.ts';
import type { CheckpointStore } from './store.ts';
import { type Found, type Question, Survey } from './survey.ts';
import { type Entry, isFolderMode, isSkipped, nameOf, rootEntry, type SkipReason, type Slot } from './trees.ts';

export interface SnapshotOptions {
  /** The globs of `SANDY_HIDE`. */
  hide: string[];
  maxBytes: number;
  /**
   * Judges anew what is ignored. Otherwise all that the last snapshot covered stays covered, so that an agent cannot
   * put its damage out of sight by editing `.gitignore`.
   */
  afresh?: boolean;
  /** What sandy has just written there, where nobody else could. Its files need not be read. */
  written?: Entry;
}

export interface Skipped {
  path: string;
  reason: SkipReason;
  isFolder: boolean;
}

export interface Snapshot {
  tree: Entry;
  startedMs: number;
  skipped: Skipped[];
  debris: string[];
}

/** File systems stamp with a coarse clock, so a file that changed this recently can change again under one stamp. */
const RACY_MS = 20;
const RACY_WHOLE_SECONDS_MS = 2000;
const PROGRESS_EVERY_MS = 1500;

export async function takeSnapshot(store: CheckpointStore, place: Place, options: SnapshotOptions): Promise<Snapshot> {
  return new Reader(store, place, options).run();
}

class Reader {
  private readonly store: CheckpointStore;
  private readonly place: Place;
  private readonly options: SnapshotOptions;
  private readonly startedMs = Date.now();
  private readonly before: StatCache;
  private readonly after: StatCache;
  private readonly skipped: Skipped[] = [];
  private hasChanged = false;
  private progress = { done: 0, total: 0, saidMs: Date.now() };

  constructor(store: CheckpointStore, place: Place, options: SnapshotOptions) {
    this.store = store;
    this.place = place;
    this.options = options;
    this.before = readStatCache(store.statCachePath(place.id));
    this.after = { ...this.before, folders: new Map(), ignored: new Map() };
    for (const { id, text } of this.before.folders.values()) store.trees.remember(id, text);
  }

  async run(): Promise<Snapshot> {
    const { store, place, options, before, after } = this;
    const survey = new Survey({
      locate: (path) => locate(place, path),
      outside: place.outside,
      isHidden: hiddenTest(place.root, store.home, options.hide),
      mustCover: (path) => this.mustCover(path),
      wasIgnored: (path) => before.ignored.get(path) === true,
      ignored: (questions, stamp) => this.ignored(questions, stamp),
      maxBytes: options.maxBytes,
    });
    const top = await survey.run();
    if (top.kind !== 'folder' || untrusted.statAt(place.root)?.kind !== 'folder')
      throw new SandyError(
        'not_found',
        `${place.root} is gone, or cannot be read.`,
        'If it has moved, move it back. Otherwise check its permissions.',
      );
    this.progress.total = countBelow(top);
    const tree = await this.readFolder(top, options.written);
    await store.objects.flush();
    if (this.hasChanged) writeStatCache(store.statCachePath(place.id), after);
    return { tree, startedMs: this.startedMs, skipped: this.skipped, debris: survey.debris };
  }

  private mustCover(path: string): boolean {
    const { written, afresh } = this.options;
    const { trees } = this.store;
    if (afresh) return false;
    if (this.before.folders.has(path)) return true;
    const top = this.before.folders.get('');
    const entry = trees.at(written ?? (top && rootEntry(top.id)), path);
    return entry !== undefined && !isSkipped(entry);
  }

  private async ignored(questions: Question[], stamp: string): Promise<Set<string>> {
    const { before, after } = this;
    const known = stamp === before.ignoreStamp ? before.ignored : new Map<string, boolean>();
    const open = questions.filter(({ found }) => !known.has(found.path));
    const ignored = new Set(await ignoredAmong(this.store, this.place.root, open));
    for (const { found } of questions) after.ignored.set(found.path, known.get(found.path) ?? ignored.has(found.path));
    after.ignoreStamp = stamp;
    this.hasChanged ||= open.length > 0;
    return new Set([...after.ignored].flatMap(([path, isIgnored]) => (isIgnored ? path : [])));
  }

  private async readFolder(folder: Found, written: Slot): Promise<Entry> {
    const { path, children = [] } = folder;
    const cached = this.before.folders.get(path);
    const given = written && this.store.trees.list(written);
    const stamps = new Float64Array(children.length * STAMP_LENGTH);
    const entries = new Map<string, Entry>();
    let [names, hasSameFolders] = ['', true];
    for (const [index, child] of children.entries()) {
      const { name, kind, stats } = child;
      names += `${name}/${kind}/`;
      if (kind === 'folder') {
        entries.set(name, await this.readFolder(child, given?.get(name)));
        hasSameFolders &&= entries.get(name)?.id === this.before.folders.get(child.path)?.id;
      } else if (kind !== 'file' && kind !== 'link') entries.set(name, this.markSkipped(child, kind));
      const at = index * STAMP_LENGTH;
      stamps[at] = stats.mode;
      if (isFolderMode(stats.mode)) continue;
      stamps[at + 1] = stats.ctimeMs;
      stamps[at + 2] = stats.size;
      stamps[at + 3] = stats.ino;
    }
    let next = cached;
    if (!next || !hasSameFolders || next.names !== names || !stamps.every((it, at) => it === cached?.stamps[at])) {
      await this.readFiles(folder, { stamps, entries, cached, given });
      const { id } = this.store.trees.folder(entries, 0);
      next = { id, text: this.store.trees.textOf(id), names, stamps };
      this.hasChanged = true;
    }
    this.after.folders.set(path, next);
    this.advance(children.length);
    return { kind: 'folder', mode: folder.stats.mode & 0o7777, size: 0, id: next.id };
  }

  /** Fills in the files and links. The stamp of one that must be read again next time is spoilt. */
  private async readFiles(
    { path, children = [] }: Found,
    state: {
      stamps: Float64Array;
      entries: Map<string, Entry>;
      cached?: CachedFolder;
      given?: ReadonlyMap<string, Entry>;
    },
  ): Promise<void> {
    const { stamps, entries, cached, given } = state;
    const { objects, trees } = this.store;
    const old = trees.list(cached && rootEntry(cached.id));
    const oldIndex = new Map([...old.keys()].map((name, index) => [name, index * STAMP_LENGTH]));
    const reader = new untrusted.FolderReader(...split(this.place, path));
    try {
      for (const [index, child] of children.entries()) {
        const { name, kind, stats } = child;
        if (kind !== 'file' && kind !== 'link') continue;
        const [at, oldAt] = [index * STAMP_LENGTH, oldIndex.get(name) ?? -STAMP_LENGTH];
        const isUnchanged = stamps.subarray(at, at + STAMP_LENGTH).every((it, n) => it === cached?.stamps[oldAt + n]);
        const known = given?.get(name) ?? (isUnchanged ? old.get(name) : undefined);
        if (known?.kind === kind) {
          entries.set(name, known);
          continue;
        }
        const file = kind === 'file' ? reader.open(name) : undefined;
        const target = kind === 'link' ? reader.link(name) : undefined;
        const stored = file ? objects.addFile(file, old.get(name)?.id) : target && objects.addBlob(target);
        const content = stored instanceof Promise ? await stored : stored;
        const mode = kind === 'link' ? 0 : stats.mode & 0o7777;
        entries.set(name, content ? { kind, mode, ...content } : this.markSkipped(child, 'unreadable'));
        const margin = stats.ctimeMs % 1000 === 0 ? RACY_WHOLE_SECONDS_MS : RACY_MS;
        if (!content || stats.ctimeMs > this.startedMs - margin) stamps[at] = Number.NaN;
        if (objects.isCongested) await objects.drain();
      }
    } finally {
      reader.close();
    }
  }

  private markSkipped({ path, stats }: Found, reason: SkipReason): Entry {
    const isFolder = isFolderMode(stats.mode);
    const isPlain = !isFolder && reason !== 'hidden' && reason !== 'special';
    this.skipped.push({ path, reason, isFolder });
    return { kind: reason, mode: stats.mode, size: isPlain ? stats.size : 0, id: isPlain ? `${stats.mtimeMs}` : '' };
  }

  private advance(count: number): void {
    const { progress } = this;
    progress.done += count;
    if (!this.hasChanged || Date.now() - progress.saidMs < PROGRESS_EVERY_MS) return;
    progress.saidMs = Date.now();
    this.store.log.info(`Taking a checkpoint: ${progress.done} of ${progress.total} files…`);
  }
}

function countBelow({ children = [] }: Found): number {
  return children.reduce((sum, child) => sum + (child.children ? countBelow(child) : 0), children.length);
}

/** What no agent sees stays out of the store, and so out of patches and tasks. */
export function hiddenTest(root: string, home: string, globs: string[]): (path: string, name?: string) => boolean {
  const fold = globs.length > 0 && ignoresCase(root) ? foldName : (name: string): string => name;
  const matches = globs.length > 0 ? hideMatcher(globs.map(fold)) : undefined;
  const ownPath = home.startsWith(`${root}/`) ? home.slice(root.length + 1) : undefined;
  // Given the name, most answers need no look into the path, which would make V8 keep a copy of it for each file.
  return (path, name = nameOf(path)) =>
    path === ownPath ||
    (name === '.secrets' && `/${path}`.endsWith('/.sandy/.secrets')) ||
    (matches?.(fold(path)) === true && name !== '.git');
}
