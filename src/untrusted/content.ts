// A file or a symlink as git sees it, by absolute path with no link on the way.
import { dirname, join } from 'node:path';
import { unless } from '../shared/errors.ts';
import { sha256 } from '../shared/hash.ts';
import { entriesAt, linkAt, statAt } from './absolute.ts';
import { makeFolder, makeLink, removeEntry, type SandboxState, syncFolderAt, writeFileAtomic } from './change.ts';
import { readFile } from './inspect.ts';
import { isAbandonedScratch } from './tree.ts';

export interface Content {
  /** git's: `100644`, `100755`, or `120000` for a symlink. */
  mode: string;
  /** A symlink's are its target. */
  bytes: Buffer;
}

export const SYMLINK_MODE = '120000';
const MAX_BYTES = 256 << 20;

export function fileMode(permissions: number): string {
  return permissions & 0o100 ? '100755' : '100644';
}

/** `undefined` for a directory, a special file or nothing. */
export function contentAt(path: string): Content | undefined {
  const found = statAt(path);
  if (found?.kind === 'link') return { mode: SYMLINK_MODE, bytes: Buffer.from(linkAt(path) ?? '') };
  const bytes = found?.kind === 'file' ? readFile('/', path.slice(1), MAX_BYTES) : undefined;
  return found && bytes && { mode: fileMode(found.mode), bytes };
}

export function fingerprint(content: Content | undefined): string | undefined {
  return content && `${content.mode} ${sha256(content.bytes)}`;
}

/**
 * `putContent` for a file of the user's. It first removes the draft that a killed attempt left beside the file, where git
 * would find it. It waits for the disk, since the caller may then drop the only other copy.
 */
export function putUserContent(root: string, path: string, content: Content | undefined, sandbox: SandboxState): void {
  const folder = dirname(join(root, path));
  for (const { name } of entriesAt(folder) ?? [])
    if (isAbandonedScratch(name)) unless(['ENOTEMPTY'], () => removeEntry(root, join(dirname(path), name), sandbox));
  putContent(root, path, content, sandbox);
  syncFolderAt(folder);
}

/** Writes `path` below `root`. With no content it removes it, and the parents that this leaves empty. */
export function putContent(root: string, path: string, content: Content | undefined, sandbox: SandboxState): void {
  if (content && content.mode !== SYMLINK_MODE) {
    const found = statAt(`${root}/${path}`);
    // A private file stays private.
    const kept = found?.kind === 'file' ? found.mode & 0o666 : 0o644;
    writeFileAtomic(
      root,
      path,
      content.bytes,
      sandbox,
      content.mode === '100755' ? kept | ((kept & 0o444) >> 2) : kept,
    );
    return;
  }
  removeEntry(root, path, sandbox);
  if (content) {
    makeFolder(root, dirname(path), sandbox);
    makeLink(root, path, String(content.bytes), sandbox);
    return;
  }
  const isRemoved = (folder: string): boolean | undefined =>
    unless(['ENOTEMPTY', 'EEXIST', 'EBUSY'], () => removeEntry(root, folder, sandbox));
  for (let folder = dirname(path); folder !== '.' && isRemoved(folder); ) folder = dirname(folder);
}
