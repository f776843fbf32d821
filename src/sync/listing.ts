// What a directory tree holds, in a form that two machines can compare.
import { createHash, type Hash } from 'node:crypto';
import { sha256 } from '../shared/hash.ts';

/** By relative path, its `Entry`. */
export type Listing = Map<string, Entry>;
/** `folder MODE`, `file MODE BYTES HASH`, `link HASH` or `UNREADABLE`. Equal entries mean equal content. */
export type Entry = string;

export const UNREADABLE = 'unreadable';
export const MAX_ENTRIES = 300_000;
const MAX_PATH_LENGTH = 3500;
const ENTRY = /^(folder [0-7]{3}|file [0-7]{3} \d{1,15} [\w-]{22}|link [\w-]{22}|unreadable)$/;

/** The owner's own rights are always there, since a copy without them could not be kept up to date. */
export function portableMode(kind: 'file' | 'folder', mode: number): number {
  return (mode & 0o777) | (kind === 'folder' ? 0o700 : 0o400);
}

export function newHash(): Hash {
  return createHash('sha256');
}

export function folderEntry(mode: number): Entry {
  return `folder ${portableMode('folder', mode).toString(8)}`;
}

export function fileEntry(mode: number, bytes: number, hash: Hash): Entry {
  return `file ${portableMode('file', mode).toString(8)} ${bytes} ${shortDigest(hash)}`;
}

export function linkEntry(target: Buffer): Entry {
  return `link ${shortDigest(newHash().update(target))}`;
}

export function bytesOf(entry: Entry): number {
  return entry.startsWith('file ') ? Number(entry.split(' ')[2]) : 0;
}

export function digestOf(listing: Listing): string {
  return sha256(JSON.stringify([...listing].sort(([a], [b]) => (a < b ? -1 : 1))));
}

export function isPlainPath(path: unknown): path is string {
  return typeof path === 'string' && path.length <= MAX_PATH_LENGTH && !/\0|(^|\/)\.{0,2}(\/|$)/.test(path);
}

export function isEntry(value: unknown): value is Entry {
  return typeof value === 'string' && ENTRY.test(value);
}

/** For rows from the other side. Throws unless each is a plain path and an entry. */
export function parseListing(rows: unknown): Listing {
  const isRow = (row: unknown): boolean => Array.isArray(row) && isPlainPath(row[0]) && isEntry(row[1]);
  if (!Array.isArray(rows) || rows.length > MAX_ENTRIES || !rows.every(isRow))
    throw new Error('the list of files is malformed');
  return new Map(rows);
}

/** The path itself, then each directory above it. */
export function* lineage(path: string): Generator<string> {
  for (let end = path.length; end > 0; end = path.lastIndexOf('/', end - 1)) yield path.slice(0, end);
}

function shortDigest(hash: Hash): string {
  return hash.digest('base64url').slice(0, 22);
}
