import { accessSync, constants, lstatSync, readlinkSync, type Stats, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { errorCode, ifExists, SandyError } from '../shared/errors.ts';

/**
 * Whether a file that holds policy does not exist. Throws if it seems to and cannot be read, as behind a dangling
 * symlink or a closed directory: taking that for "no settings" would loosen the sandbox.
 */
export function isAbsent(path: string): boolean {
  const stats = statOf(path);
  if (!stats) return true;
  if (!stats.isFile())
    throw new SandyError('invalid_setting', `${path} is not a regular file.`, 'Put a file in its place, or remove it.');
  try {
    accessSync(path, constants.R_OK);
  } catch {
    throw new SandyError('invalid_setting', `${path} is not readable.`, 'Mend its mode, or remove it.');
  }
  return false;
}

/** Follows symlinks. `undefined` when nothing is there, and nothing on the way to it is broken. */
function statOf(path: string): Stats | undefined {
  try {
    return statSync(path);
  } catch (error) {
    // A directory above it may be the cause, and is then the one to name.
    if (path === dirname(path) || !statOf(dirname(path))) return undefined;
    if (errorCode(error) === 'EACCES') {
      throw new SandyError(
        'invalid_setting',
        `${path} is not readable.`,
        'Give your user access to each directory on the way to it.',
      );
    }
    if (!ifExists(() => lstatSync(path))) return undefined;
    throw new SandyError(
      'invalid_setting',
      `${path} is a dangling symlink to ${readlinkSync(path)}.`,
      'Restore what it points at, or remove the link.',
    );
  }
}
