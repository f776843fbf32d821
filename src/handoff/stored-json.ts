import * as v from 'valibot';
import { SandyError } from '../shared/errors.ts';
import { readText } from '../shared/files.ts';

/** A stored file is not what sandy wrote. It is reported, and never repaired silently. */
export class DamagedError extends SandyError {
  constructor(path: string, fix: string) {
    super(`${path} is damaged, or was written by a newer sandy`, fix);
  }
}

/** Reads and checks one of the host's own JSON files. `fix` is the advice for a damaged one. */
export function readStored<T>(path: string, schema: v.GenericSchema<unknown, T>, fix: string): T | undefined {
  const text = readText(path);
  if (text === undefined) return undefined;
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    throw new DamagedError(path, fix);
  }
  const result = v.safeParse(schema, value);
  if (!result.success) throw new DamagedError(path, fix);
  return result.output;
}
