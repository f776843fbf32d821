import { chmodSync, lstatSync, readdirSync, renameSync, rmdirSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';
import { unless } from '../shared/errors.ts';
import { limitText } from '../shared/text.ts';
import { UntrustedPathError } from './error.ts';
import { type HeldFolder, namesOf, openFolder, PINS_FOLDERS } from './folder.ts';
import { listAllEntries, readFile, readLink, statEntry } from './inspect.ts';

export interface TreeSize {
  /** The sum of the lengths of regular files. */
  bytes: number;
  /** Space on disk, as `du` counts it: a file with several names counts once. */
  diskBytes: number;
  entries: number;
  /** False when a part was unreadable, too deep or beyond `maxEntries`. */
  complete: boolean;
}

// Each level holds a descriptor and a stack frame, and the agent chooses how many levels there are.
const MAX_DEPTH = 64;
const CHANGED_MEANWHILE = ['ENOENT', 'ENOTDIR', 'ELOOP'];

/** Measures a folder and what lies below it. */
export function treeSize(root: string, path = '', maxEntries = 2_000_000): TreeSize | undefined {
  const size: TreeSize = { bytes: 0, diskBytes: 0, entries: 0, complete: true };
  const counted = new Set<string>();
  const measure = (folder: HeldFolder, depth: number): boolean => {
    for (const name of namesIn(folder)) {
      if (size.entries >= maxEntries) return false;
      const stats = lstatSync(folder.at(name), { throwIfNoEntry: false });
      if (stats === undefined) continue;
      size.entries += 1;
      if (stats.isFile() && stats.nlink > 1) {
        if (counted.has(`${stats.dev}:${stats.ino}`)) continue;
        counted.add(`${stats.dev}:${stats.ino}`);
      }
      size.diskBytes += stats.blocks * 512;
      if (stats.isFile()) size.bytes += stats.size;
      if (!stats.isDirectory()) continue;
      const descend = (): boolean => depth < MAX_DEPTH && folder.enter(name).use((child) => measure(child, depth + 1));
      if (!unless([...CHANGED_MEANWHILE, 'EACCES', 'ENAMETOOLONG'], descend)) size.complete = false;
    }
    return true;
  };
  const top = unless(['ENOENT'], () => openFolder(root, namesOf(root, path)));
  if (top === undefined) return undefined;
  size.diskBytes = lstatSync(top.at('.')).blocks * 512;
  if (!top.use((folder) => measure(folder, 0))) size.complete = false;
  return size;
}

/** Removes `name` from `parent`, with all below it. */
export function removeBelow(parent: HeldFolder, name: string): void {
  if (!lstatSync(parent.at(name)).isDirectory()) {
    unlinkSync(parent.at(name));
    return;
  }
  enterWritable(parent, name).use((top) => {
    const queue = namesIn(top);
    // A folder too deep to hold moves up to the top, and takes its turn from there.
    const hoist = (path: string | Buffer): void => {
      const hoisted = scratchName();
      renameSync(path, top.at(hoisted));
      queue.push(Buffer.from(hoisted));
    };
    for (const child of queue) removeChild(top, child, 1, hoist);
  });
  rmdirSync(parent.at(name));
}

/** Used with exclusive create, so it need not be unguessable. */
export function scratchName(): string {
  return `.sandy-${process.pid}-${Math.random().toString(36).slice(2)}.tmp`;
}

/** True for what a write leaves when it is killed. */
export function isScratchName(name: string): boolean {
  return /^\.sandy-\d+-\w+\.tmp$/.test(name);
}

/** True if the process that was writing it has ended. */
export function isAbandonedScratch(name: string): boolean {
  const writer = Number(/^\.sandy-(\d{1,7})-/.exec(name)?.[1]);
  return isScratchName(name) && writer > 0 && !unless(['ESRCH', 'EPERM'], () => process.kill(writer, 0));
}

function removeChild(parent: HeldFolder, name: Buffer, depth: number, hoist: (path: string | Buffer) => void): void {
  const path = parent.at(name);
  unless(['ENOENT'], () => {
    if (!lstatSync(path).isDirectory()) return unlinkSync(path);
    const folder = enterWritable(parent, name);
    // macOS paths end at 1024 bytes, and one more name can take 256.
    if (depth >= MAX_DEPTH || (depth > 1 && Buffer.byteLength(folder.path) > 500)) return folder.use(() => hoist(path));
    folder.use(() => {
      for (const child of namesIn(folder)) removeChild(folder, child, depth + 1, hoist);
    });
    return rmdirSync(path);
  });
}

function enterWritable(parent: HeldFolder, name: string | Buffer): HeldFolder {
  // macOS must read a folder to hold it. Trees are removed there only while the sandbox is stopped.
  if (!PINS_FOLDERS) unless(['EPERM'], () => chmodSync(parent.at(name), 0o700));
  const folder = parent.enter(name);
  try {
    // A folder of another owner, such as a mount point that Docker made, may still be empty and removable.
    unless(['EPERM'], () => chmodSync(folder.path, 0o700));
  } catch (error) {
    folder.close();
    throw error;
  }
  return folder;
}

function namesIn(folder: HeldFolder): Buffer[] {
  return readdirSync(folder.path, { encoding: 'buffer' });
}

/** `path` starts at the top of the tree, which is `''`. `mode` has no set-id bits. */
export type TreeItem = { path: string; mode: number } & (
  | { kind: 'folder' }
  | { kind: 'file'; bytes: Buffer }
  | { kind: 'link'; text: string }
);

/**
 * All that a copy of a tree needs, each folder before what it holds. Links stay links, and special files are left out.
 * Throws `too-large` at the file that takes the sum past `maxBytes`, and `too-many` at a folder that is too full to list.
 */
export function readTree(
  root: string,
  top: string,
  maxBytes: number,
  skips: (path: string) => boolean = () => false,
): Iterable<TreeItem> {
  let room = maxBytes;
  function* from(path: string): Generator<TreeItem> {
    const source = join(top, path);
    const found = skips(path) ? undefined : statEntry(root, source);
    const item = { path, mode: (found?.mode ?? 0) & 0o777 };
    if (found?.kind === 'link') yield { ...item, kind: 'link', text: readLink(root, source) ?? '.' };
    if (found?.kind === 'file') {
      if (found.size > room) throw new UntrustedPathError('too-large', root, source, `${limitText(maxBytes)} in all`);
      const bytes = readFile(root, source, room) ?? Buffer.alloc(0);
      room -= bytes.length;
      yield { ...item, kind: 'file', bytes };
    }
    if (found?.kind !== 'folder') return;
    yield { ...item, kind: 'folder' };
    for (const { name } of listAllEntries(root, source)) yield* from(join(path, name));
  }
  return from('');
}
