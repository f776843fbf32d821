import { closeSync, constants, mkdirSync, openSync, readlinkSync, realpathSync } from 'node:fs';
import { errorCode, unless } from '../shared/errors.ts';
import { PLATFORM } from '../shared/platform.ts';
import { UntrustedPathError } from './error.ts';
import { encodeName, systemPath } from './names.ts';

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
  readonly path: string | Buffer;
  private readonly descriptor: number;
  private holders = 1;

  private constructor(path: string | Buffer, flags: number) {
    this.descriptor = openSync(path, flags);
    this.path = PINS_FOLDERS ? `/proc/self/fd/${this.descriptor}` : path;
  }

  static trusted(root: string): HeldFolder {
    return new HeldFolder(PINS_FOLDERS ? root : realpathSync.native(root), HOLD);
  }

  at(name: string | Buffer): string | Buffer {
    if (typeof this.path === 'string' && typeof name === 'string') return systemPath(`${this.path}/${name}`);
    return Buffer.concat([
      Buffer.from(this.path),
      Buffer.from('/'),
      typeof name === 'string' ? encodeName(name) : name,
    ]);
  }

  enter(name: string | Buffer): HeldFolder {
    return new HeldFolder(this.at(name), HOLD | NO_FOLLOW);
  }

  /** Whether this is where the kernel has it now. It appends " (deleted)" to the path of one that is gone. */
  liesAt(path: string): boolean {
    // U+FFFD could stand for any name that is not UTF-8.
    if (path.endsWith(' (deleted)') || path.includes('\ufffd')) return false;
    return unless(['ENAMETOOLONG'], () => readlinkSync(this.path)) === path;
  }

  /** Adds a holder, who must close it too. */
  share(): HeldFolder {
    this.holders++;
    return this;
  }

  close(): void {
    if (--this.holders === 0) closeSync(this.descriptor);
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

/**
 * The directories on the last path that was walked from `/`. Thousands of guards share most of their path, and one
 * look at where a directory lies now is as sure as walking to it again. They are let go before the next event.
 */
const trail: { name: string; folder: HeldFolder }[] = [];
const MAX_TRAIL = 32;

/** How many of these names, from `/`, are known to be directories at this moment. */
export function knownDepth(names: readonly string[]): number {
  let depth = 0;
  while (depth < trail.length && trail[depth]?.name === names[depth]) depth++;
  return trail[depth - 1]?.folder.liesAt(`/${names.slice(0, depth).join('/')}`) ? depth : 0;
}

function cutTrail(length: number): void {
  for (const { folder } of trail.splice(length)) folder.close();
}

function extendTrail(name: string, folder: HeldFolder): void {
  if (trail.length === 0) queueMicrotask(() => cutTrail(0));
  if (trail.length < MAX_TRAIL) trail.push({ name, folder: folder.share() });
}

/** Walks down from the root, one name at a time. With `createMode`, missing folders are made on the way. */
export function openFolder(root: string, names: readonly string[], createMode?: number): HeldFolder {
  const usesTrail = PINS_FOLDERS && root === '/';
  const known = usesTrail ? knownDepth(names) : 0;
  if (usesTrail) cutTrail(known);
  let folder = trail[known - 1]?.folder.share() ?? HeldFolder.trusted(root);
  try {
    for (const name of names.slice(known)) {
      folder = folder.use((parent) => {
        if (createMode !== undefined) unless(['EEXIST'], () => mkdirSync(parent.at(name), createMode));
        return parent.enter(name);
      });
      if (usesTrail) extendTrail(name, folder);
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
