import { lstatSync, readlinkSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { unless } from '../shared/errors.ts';
import { MAX_PATH_LENGTH } from '../shared/paths.ts';
import { knownDepth } from './folder.ts';
import { type EntryKind, kindOf } from './inspect.ts';

export interface Destination {
  /** Free of links. */
  path: string;
  /** `undefined` when nothing is there. */
  kind: Exclude<EntryKind, 'link'> | undefined;
  /**
   * Each symlink on the way, and in `turns` each directory that `..` left again. Replacing any of them would change the
   * result.
   */
  links: { path: string; text: string }[];
  turns: string[];
}

const MAX_LINKS = 40;
const OUT_OF_REACH = [
  'ENOENT',
  'ENOTDIR',
  'EACCES',
  'EPERM',
  'ENAMETOOLONG',
  'ELOOP',
  'EINVAL',
  'ERR_INVALID_ARG_VALUE',
];

/** Changes whenever what `path` leads to does, since no process can set a ctime. It opens nothing. */
export function stampAt(path: string): string | undefined {
  const stats = unless(OUT_OF_REACH, () => statSync(path, { throwIfNoEntry: false }));
  return stats && `${stats.ino}:${stats.ctimeMs}:${stats.size}`;
}

/** Tells an entry from whatever replaces it. It starts with the entry's kind and a colon. It opens nothing. */
export function inodeAt(path: string): string | undefined {
  const stats = unless(OUT_OF_REACH, () => lstatSync(path, { throwIfNoEntry: false }));
  return stats && `${kindOf(stats)}:${stats.dev}:${stats.ino}:${stats.birthtimeMs}`;
}

/**
 * Resolves `path` from the symlink-free directory `from`, as the kernel would. It opens nothing, so under a live
 * sandbox the answer may already be stale.
 */
export function follow(from: string, path: string): Destination {
  const names = path.split('/');
  const start = path.startsWith('/') ? names.splice(0, 1 + knownDepth(names.slice(1))).join('/') || '/' : from;
  const found: Destination = { path: start, kind: 'folder', links: [], turns: [] };
  // A stack, since taking the first item of a long array moves all the others.
  names.reverse();
  for (let name = names.pop(); name !== undefined; name = names.pop()) {
    if (name === '' || name === '.') continue;
    if (name === '..') {
      found.turns.push(found.path);
      found.path = dirname(found.path);
      continue;
    }
    const next = join(found.path, name);
    if (next.length > MAX_PATH_LENGTH) return { ...found, path: next, kind: undefined };
    const stats = unless(OUT_OF_REACH, () => lstatSync(next, { throwIfNoEntry: false }));
    const kind = stats && kindOf(stats);
    if (kind !== 'link') {
      Object.assign(found, { path: next, kind });
      continue;
    }
    const text = unless(OUT_OF_REACH, () => readlinkSync(next));
    if (text === undefined || found.links.length >= MAX_LINKS) return { ...found, path: next, kind: undefined };
    found.links.push({ path: next, text });
    names.push(...text.split('/').reverse());
    if (text.startsWith('/')) found.path = '/';
  }
  return found;
}
