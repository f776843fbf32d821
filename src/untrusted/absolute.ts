// Reads by absolute, link-free path. What is missing, out of reach or of the wrong kind reads as `undefined`.
import { unless } from '../shared/errors.ts';
import { UntrustedPathError } from './error.ts';
import { type Entry, type EntryStat, listEntries, readFile, readLink, statEntry } from './inspect.ts';

const MAX_BYTES = 1 << 20;

export function statAt(path: string): EntryStat | undefined {
  return leniently(() => statEntry('/', path.slice(1)));
}

export function textAt(path: string): string | undefined {
  return leniently(() => readFile('/', path.slice(1), MAX_BYTES))?.toString('utf8');
}

export function linkAt(path: string): string | undefined {
  return leniently(() => readLink('/', path.slice(1)));
}

export function entriesAt(path: string): Entry[] | undefined {
  return leniently(() => listEntries('/', path.slice(1)));
}

function leniently<T>(action: () => T): T | undefined {
  try {
    return unless(['EACCES', 'EPERM', 'ENAMETOOLONG'], action);
  } catch (error) {
    if (error instanceof UntrustedPathError) return undefined;
    throw error;
  }
}
