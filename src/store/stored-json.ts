import { lstatSync } from 'node:fs';
import * as v from 'valibot';
import { ifExists, SandyError, unless } from '../shared/errors.ts';
import { readText } from '../shared/files.ts';

/** A stored file is not what sandy wrote. It is reported, and never repaired silently. */
export class DamagedError extends SandyError {
  constructor(path: string, fix: string) {
    super('damaged_record', `${path} is damaged, or was written by a newer sandy`, fix);
  }
}

export const DAMAGED = Symbol('damaged');

/** One of the host's own JSON files. Only a name that is not there at all reads as `undefined`. */
export function inspectStored<T>(path: string, schema: v.GenericSchema<unknown, T>): T | typeof DAMAGED | undefined {
  const text = unless(['EACCES'], () => readText(path));
  if (text === undefined) return hasEntry(path) ? DAMAGED : undefined;
  const result = v.safeParse(v.pipe(v.string(), v.parseJson(), schema), text);
  return result.success ? result.output : DAMAGED;
}

/** Throws for a damaged one, with `fix` as the advice. */
export function readStored<T>(path: string, schema: v.GenericSchema<unknown, T>, fix: string): T | undefined {
  const stored = inspectStored(path, schema);
  if (stored === DAMAGED) throw new DamagedError(path, fix);
  return stored;
}

/** Reads a damaged file as missing. Use it only where a missing file grants nothing. */
export function readIfIntact<T>(path: string, schema: v.GenericSchema<unknown, T>): T | undefined {
  const stored = inspectStored(path, schema);
  return stored === DAMAGED ? undefined : stored;
}

/** Also true for a dangling symlink. */
export function hasEntry(path: string): boolean {
  return ifExists(() => lstatSync(path, { throwIfNoEntry: false })) !== undefined;
}
