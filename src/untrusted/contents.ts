import { join } from 'node:path';
import { listEntries, readFile, readLink, statEntry } from './inspect.ts';

/** `path` starts at the top of the tree, which is `''`. `mode` has no set-id bits. */
export type TreeItem = { path: string; mode: number } & (
  | { kind: 'folder' }
  | { kind: 'file'; bytes: Buffer }
  | { kind: 'link'; text: string }
);

/**
 * All that a copy of a tree needs, each folder before what it holds. Links stay links, and special files are left out.
 * Throws `too-large` at the file that takes the sum past `maxBytes`.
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
      const bytes = readFile(root, source, room) ?? Buffer.alloc(0);
      room -= bytes.length;
      yield { ...item, kind: 'file', bytes };
    }
    if (found?.kind !== 'folder') return;
    yield { ...item, kind: 'folder' };
    for (const { name } of listEntries(root, source) ?? []) yield* from(join(path, name));
  }
  return from('');
}
