// Reads by absolute, link-free path. What is missing, out of reach or of the wrong kind reads as `undefined`.
import { lstatSync } from 'node:fs';
import { unless } from '../shared/errors.ts';
import { UntrustedPathError } from './error.ts';
import { type Entry, type EntryStat, listEntries, readFile, readLink, statEntry } from './inspect.ts';
import { systemPath } from './names.ts';

const MAX_BYTES = 1 << 20;

export function statAt(path: string): EntryStat | undefined {
  return leniently(path, () => statEntry('/', path.slice(1)));
}

export function textAt(path: string): string | undefined {
  return leniently(path, () => readFile('/', path.slice(1), MAX_BYTES))?.toString('utf8');
}

export function linkAt(path: string): string | undefined {
  return leniently(path, () => readLink('/', path.slice(1)));
}

export function entriesAt(path: string): Entry[] | undefined {
  return leniently(path, () => listEntries('/', path.slice(1)));
}

function leniently<T>(path: string, action: () => T): T | undefined {
  if (isMissing(path)) return undefined;
  try {
    return unless(['EACCES', 'EPERM', 'ENAMETOOLONG'], action);
  } catch (error) {
    if (error instanceof UntrustedPathError) return undefined;
    throw error;
  }
}

/** Most paths that are asked about are not there, which one look shows sooner than a walk and its exception. */
function isMissing(path: string): boolean {
  try {
    return lstatSync(systemPath(`/${path.slice(1)}`), { throwIfNoEntry: false }) === undefined;
  } catch {
    // The walk tells what is wrong.
    return false;
  }
}
