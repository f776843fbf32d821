import { type Dirent, readdirSync } from 'node:fs';
import { errorCode } from '../shared/errors.ts';

export interface Listing {
  folder: string;
  /** `undefined` when the folder is there and cannot be read. */
  entries: Dirent[] | undefined;
}

/**
 * Lists a tree quickly, entering no link. It holds no descriptors, so under a live sandbox it can be led to list a
 * folder elsewhere: what it finds is a hint, to be opened with the other functions here.
 */
export function* walk(
  root: string,
  enters: (name: string, parent: string) => boolean = () => true,
): Generator<Listing> {
  const pending = [root];
  for (let folder = pending.pop(); folder !== undefined; folder = pending.pop()) {
    let entries: Dirent[];
    try {
      entries = readdirSync(folder, { withFileTypes: true });
    } catch (error) {
      // A name that is not UTF-8 comes back mangled, and so seems to be missing.
      const isGone = ['ENOENT', 'ENOTDIR'].includes(errorCode(error) ?? '') && !folder.includes('\ufffd');
      if (!isGone) yield { folder, entries: undefined };
      continue;
    }
    yield { folder, entries };
    const prefix = folder === '/' ? folder : `${folder}/`;
    for (const entry of entries)
      if (entry.isDirectory() && enters(entry.name, folder)) pending.push(prefix + entry.name);
  }
}
