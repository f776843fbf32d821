import {
  closeSync,
  constants,
  type Dirent,
  fstatSync,
  lstatSync,
  opendirSync,
  openSync,
  readlinkSync,
  readSync,
  type Stats,
} from 'node:fs';
import { unless } from '../shared/errors.ts';
import { limitText } from '../shared/text.ts';
import { UntrustedPathError } from './error.ts';
import { type HeldFolder, inParent, NO_FOLLOW, namesOf, openFolder } from './folder.ts';

export type EntryKind = 'file' | 'folder' | 'link' | 'other';

export interface Entry {
  name: string;
  kind: EntryKind;
}

export interface EntryStat {
  kind: EntryKind;
  /** Bytes. */
  size: number;
  /** Permission bits only. */
  mode: number;
  mtimeMs: number;
  ctimeMs: number;
  birthtimeMs: number;
  uid: number;
  dev: number;
  ino: number;
}

const DEFAULT_MAX_ENTRIES = 100_000;
// Without O_NONBLOCK, opening a FIFO waits for a writer.
const READ = constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOCTTY | NO_FOLLOW;
// What `open` says of a link, and of a socket on Linux and on macOS.
const NOT_OPENABLE = ['ELOOP', 'ENXIO', 'EOPNOTSUPP', 'ENOTSUP'];

/** `undefined` for a symlink or a socket. The caller checks what else it may have opened. */
export function openFile(parent: HeldFolder, name: string): number | undefined {
  return unless(NOT_OPENABLE, () => openSync(parent.at(name), READ));
}

/** The bytes of a regular file. Throws if there are more than `maxBytes`. */
export function readFile(root: string, path: string, maxBytes: number): Buffer | undefined {
  return unless(['ENOENT'], () =>
    inParent(root, path, (parent, name) => {
      const descriptor = openFile(parent, name);
      if (descriptor === undefined) throw new UntrustedPathError('not-file', root, path);
      try {
        const stats = fstatSync(descriptor);
        if (!stats.isFile()) throw new UntrustedPathError('not-file', root, path);
        const bytes = stats.size > maxBytes ? undefined : readToEnd(descriptor, stats.size, maxBytes);
        if (bytes === undefined) throw new UntrustedPathError('too-large', root, path, limitText(maxBytes));
        return bytes;
      } finally {
        closeSync(descriptor);
      }
    }),
  );
}

export function readText(root: string, path: string, maxBytes: number): string | undefined {
  return readFile(root, path, maxBytes)?.toString('utf8');
}

/** A folder's entries, sorted by name. Reading stops at `maxEntries`, so a full result may be partial. */
export function listEntries(root: string, path = '', maxEntries = DEFAULT_MAX_ENTRIES): Entry[] | undefined {
  return unless(['ENOENT'], () =>
    openFolder(root, namesOf(root, path)).use((folder) => {
      const entries: Entry[] = [];
      const listing = opendirSync(folder.path.toString());
      try {
        while (entries.length < maxEntries) {
          const entry = listing.readSync();
          if (entry === null) break;
          entries.push({ name: entry.name, kind: kindOf(entry) });
        }
      } finally {
        listing.closeSync();
      }
      return entries.sort((a, b) => (a.name < b.name ? -1 : 1));
    }),
  );
}

/** Like `listEntries`, for a copy, which must not lack a part unnoticed. Throws `too-many` in place of a partial list. */
export function listAllEntries(root: string, path: string): Entry[] {
  const entries = listEntries(root, path, DEFAULT_MAX_ENTRIES + 1) ?? [];
  if (entries.length <= DEFAULT_MAX_ENTRIES) return entries;
  throw new UntrustedPathError('too-many', root, path, DEFAULT_MAX_ENTRIES.toLocaleString('en-US'));
}

/** Describes the entry itself, also when it is a link. */
export function statEntry(root: string, path: string): EntryStat | undefined {
  const stats = unless(['ENOENT'], () =>
    inParent(root, path, (parent, name) => lstatSync(parent.at(name), { throwIfNoEntry: false })),
  );
  if (stats === undefined) return undefined;
  const { size, mode, mtimeMs, ctimeMs, birthtimeMs, uid, dev, ino } = stats;
  return { kind: kindOf(stats), size, mode: mode & 0o7777, mtimeMs, ctimeMs, birthtimeMs, uid, dev, ino };
}

/** A link's target as written, or `undefined` when the entry is not a link. */
export function readLink(root: string, path: string): string | undefined {
  return unless(['ENOENT', 'EINVAL'], () => inParent(root, path, (parent, name) => readlinkSync(parent.at(name))));
}

export function kindOf(entry: Dirent | Stats): EntryKind {
  if (entry.isFile()) return 'file';
  if (entry.isDirectory()) return 'folder';
  return entry.isSymbolicLink() ? 'link' : 'other';
}

/** The size is only a hint, since the file can grow while it is read. */
function readToEnd(descriptor: number, sizeHint: number, maxBytes: number): Buffer | undefined {
  let buffer = Buffer.alloc(sizeHint + 1);
  let length = 0;
  for (;;) {
    const count = readSync(descriptor, buffer, length, buffer.length - length, length);
    if (count === 0) return buffer.subarray(0, length);
    length += count;
    if (length > maxBytes) return undefined;
    if (length === buffer.length) buffer = Buffer.concat([buffer], Math.min(length * 2, maxBytes + 1));
  }
}
