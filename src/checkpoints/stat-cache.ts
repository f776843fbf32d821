// What each directory looked like when it was last read, so that an unchanged file is not read again.
import { readFileSync } from 'node:fs';
import { deserialize, serialize } from 'node:v8';
import { replaceFile } from '../shared/files.ts';

export interface CachedFolder {
  /** Of its listing, and that listing's text. */
  id: string;
  text: string;
  /** Its entries' names and kinds. */
  names: string;
  /** `STAMP_LENGTH` numbers for each entry. */
  stamps: Float64Array;
}

export interface StatCache {
  format: 1;
  /** By relative path. */
  folders: Map<string, CachedFolder>;
  /** Whether git ignored each path that it was asked about, and the stamp of what that depended on. */
  ignored: Map<string, boolean>;
  ignoreStamp: string;
}

export const STAMP_LENGTH = 4;

/** Empty if the file is missing or damaged, which costs only time. */
export function readStatCache(path: string): StatCache {
  try {
    const cache = deserialize(readFileSync(path));
    if (cache.format === 1) return cache;
  } catch {
    // Written with no fsync, it can be cut short by a power cut.
  }
  return { format: 1, folders: new Map(), ignored: new Map(), ignoreStamp: '' };
}

/** Only once all that it names is in the store. */
export function writeStatCache(path: string, cache: StatCache): void {
  replaceFile(path, serialize(cache));
}
