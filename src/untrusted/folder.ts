import { closeSync, constants, mkdirSync, openSync, realpathSync } from 'node:fs';
import { errorCode, unless } from '../shared/errors.ts';
import { PLATFORM } from '../shared/platform.ts';
import { UntrustedPathError } from './error.ts';
import { encodeName } from './names.ts';

/**
 * Whether a path can be resolved from an open directory, safe from renames. Node has no `openat`, but Linux has
 * /proc/self/fd.
 */
export const PINS_FOLDERS = PLATFORM.pinsFolders;

// Node exports neither flag.
const LINUX_O_PATH = 0o10000000;
const MACOS_O_NOFOLLOW_ANY = 0x20000000;

/** macOS rejects its flag together with O_NOFOLLOW. */
export const NO_FOLLOW = PINS_FOLDERS ? constants.O_NOFOLLOW : MACOS_O_NOFOLLOW_ANY;
const HOLD = constants.O_DIRECTORY | (PINS_FOLDERS ? LINUX_O_PATH : constants.O_RDONLY);

/** A folder that was reached through no link. Names are bytes, since the agent's need not be UTF-8. */
export class HeldFolder {
  readonly path: Buffer;
  private readonly descriptor: number;

  private constructor(path: Buffer, flags: number) {
    this.descriptor = openSync(path, flags);
    this.path = PINS_FOLDERS ? Buffer.from(`/proc/self/fd/${this.descriptor}`) : path;
  }

  static trusted(root: string): HeldFolder {
    return new HeldFolder(Buffer.from(PINS_FOLDERS ? root : realpathSync.native(root)), HOLD);
  }

  at(name: string | Buffer): Buffer {
    return Buffer.concat([this.path, Buffer.from('/'), typeof name === 'string' ? encodeName(name) : name]);
  }

  enter(name: string | Buffer): HeldFolder {
    return new HeldFolder(this.at(name), HOLD | NO_FOLLOW);
  }

  close(): void {
    closeSync(this.descriptor);
  }

  /** Runs `action`, then lets the folder go. */
  use<T>(action: (folder: HeldFolder) => T): T {
    try {
      return action(this);
    } finally {
      this.close();
    }
  }
}

/** The names along a relative path. `''` and `'.'` are the root itself. */
export function namesOf(root: string, path: string): string[] {
  const names = path.split('/').filter((name) => name !== '' && name !== '.');
  if (path.startsWith('/') || path.includes('\0') || names.includes('..')) {
    throw new UntrustedPathError('bad-path', root, path);
  }
  return names;
}

/** Walks down from the root, one name at a time. With `createMode`, missing folders are made on the way. */
export function openFolder(root: string, names: readonly string[], createMode?: number): HeldFolder {
  let folder = HeldFolder.trusted(root);
  try {
    for (const name of names) {
      folder = folder.use((parent) => {
        if (createMode !== undefined) unless(['EEXIST'], () => mkdirSync(parent.at(name), createMode));
        return parent.enter(name);
      });
    }
    return folder;
  } catch (error) {
    if (errorCode(error) !== 'ENOTDIR' && errorCode(error) !== 'ELOOP') throw error;
    throw new UntrustedPathError('not-folder', root, names.join('/'));
  }
}

/** Runs `action` on the last name of `path`, inside its held parent. */
export function inParent<T>(
  root: string,
  path: string,
  action: (parent: HeldFolder, name: string) => T,
  createMode?: number,
): T {
  const names = namesOf(root, path);
  const name = names.pop();
  if (name === undefined) throw new UntrustedPathError('bad-path', root, path);
  return openFolder(root, names, createMode).use((parent) => {
    try {
      return action(parent, name);
    } catch (error) {
      // A system error would otherwise name /proc/self/fd/N, which tells the reader nothing.
      if (error instanceof Error && errorCode(error)) {
        error.message = error.message.replaceAll(`'${parent.path}/`, () => `'${[root, ...names].join('/')}/`);
      }
      throw error;
    }
  });
}
