import {
  chmodSync,
  closeSync,
  constants,
  fchmodSync,
  fsyncSync,
  lstatSync,
  openSync,
  renameSync,
  rmdirSync,
  statSync,
  symlinkSync,
  unlinkSync,
  writeFileSync,
} from 'node:fs';
import { errorCode, unless } from '../shared/errors.ts';
import { statAt } from './absolute.ts';
import { UntrustedPathError } from './error.ts';
import { inParent, NO_FOLLOW, namesOf, openFolder, PINS_FOLDERS } from './folder.ts';
import { removeBelow, scratchName } from './tree.ts';

/**
 * Whether the sandbox may be running during a change. It makes no difference on Linux. macOS cannot address a directory
 * through a descriptor, so there `'running'` allows changes to the root's direct children only.
 */
export type SandboxState = 'running' | 'stopped';

const FOLDER_MODE = 0o755;
const CREATE = constants.O_WRONLY | constants.O_CREAT | constants.O_EXCL | NO_FOLLOW;

/** Makes a folder and its missing parents. */
export function makeFolder(root: string, path: string, sandbox: SandboxState, mode = FOLDER_MODE): void {
  requireSafe(root, path, sandbox);
  openFolder(root, namesOf(root, path), mode).close();
}

/** Publishes a whole file, making missing parents. A link at `path` is replaced, never written through. */
export function writeFileAtomic(
  root: string,
  path: string,
  content: string | Uint8Array | ((descriptor: number) => void),
  sandbox: SandboxState,
  mode = 0o644,
): void {
  requireSafe(root, path, sandbox);
  inParent(
    root,
    path,
    (parent, name) => {
      const scratch = parent.at(scratchName());
      const descriptor = openSync(scratch, CREATE, 0o600);
      try {
        if (typeof content === 'function') content(descriptor);
        else writeFileSync(descriptor, content);
        fchmodSync(descriptor, mode);
        fsyncSync(descriptor);
        renameSync(scratch, parent.at(name));
      } catch (error) {
        unless(['ENOENT'], () => unlinkSync(scratch));
        throw errorCode(error) === 'EISDIR' ? new UntrustedPathError('not-file', root, path) : error;
      } finally {
        closeSync(descriptor);
      }
    },
    FOLDER_MODE,
  );
}

export function makeLink(root: string, path: string, text: string | Buffer, sandbox: SandboxState): void {
  requireSafe(root, path, sandbox);
  inParent(root, path, (parent, name) => symlinkSync(text, parent.at(name)));
}

/** Gives a folder's owner back the permissions that the agent may have taken. Says whether any were missing. */
export function unlockFolder(root: string, path: string): boolean {
  return openFolder(root, namesOf(root, path)).use((folder) => {
    const { mode } = statSync(folder.path);
    if ((mode & 0o700) === 0o700) return false;
    chmodSync(folder.path, (mode & 0o7777) | 0o700);
    return true;
  });
}

/** For a directory, or a file of a stopped sandbox. */
export function setMode(root: string, path: string, mode: number): void {
  inParent(root, path, (parent, name) => {
    const stats = lstatSync(parent.at(name));
    if (stats.isFile()) chmodSync(parent.at(name), mode);
    else if (!PINS_FOLDERS && stats.isDirectory()) chmodSync(parent.at(name), mode);
    else parent.enter(name).use((folder) => chmodSync(folder.path, mode));
  });
}

/** Waits until the names in a directory are on the disk, if it is still there. The path is absolute, with no link. */
export function syncFolderAt(path: string): void {
  if (statAt(path)?.kind !== 'folder') return;
  openFolder('/', namesOf('/', path.slice(1))).use((folder) => unless(['EACCES'], () => syncPath(folder.path)));
}

function syncPath(path: string | Buffer): void {
  const descriptor = openSync(path, 'r');
  try {
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

/** Removes a file, a link, a special file or an empty folder. Says whether there was one. */
export function removeEntry(root: string, path: string, sandbox: SandboxState): boolean {
  requireSafe(root, path, sandbox);
  return ifPresent(() =>
    inParent(root, path, (parent, name) => {
      const remove = lstatSync(parent.at(name)).isDirectory() ? rmdirSync : unlinkSync;
      remove(parent.at(name));
    }),
  );
}

/** Removes an entry and all below it, read-only folders too. Says whether there was one. */
export function removeTree(root: string, path: string, sandbox: SandboxState): boolean {
  if (!PINS_FOLDERS && sandbox === 'running' && isFolder(root, path)) {
    throw new UntrustedPathError('running', root, path);
  }
  if (!PINS_FOLDERS && sandbox === 'running') return removeEntry(root, path, sandbox);
  return ifPresent(() => inParent(root, path, removeBelow));
}

/** Renames an entry of any kind to `to`, on the same file system, making its missing parents. A file there is replaced. */
export function moveAside(
  root: string,
  path: string,
  to: { root: string; path: string },
  sandbox: SandboxState,
): boolean {
  requireSafe(root, path, sandbox);
  requireSafe(to.root, to.path, sandbox);
  return ifPresent(() =>
    inParent(root, path, (parent, name) => {
      const source = parent.at(name);
      lstatSync(source);
      inParent(to.root, to.path, (target, newName) => renameSync(source, target.at(newName)), FOLDER_MODE);
    }),
  );
}

function requireSafe(root: string, path: string, sandbox: SandboxState): void {
  if (PINS_FOLDERS || sandbox === 'stopped' || namesOf(root, path).length <= 1) return;
  throw new UntrustedPathError('running', root, path);
}

function isFolder(root: string, path: string): boolean {
  const stats = unless(['ENOENT'], () => inParent(root, path, (parent, name) => lstatSync(parent.at(name))));
  return stats?.isDirectory() ?? false;
}

function ifPresent(action: () => void): boolean {
  const done = unless(['ENOENT'], () => {
    action();
    return true;
  });
  return done ?? false;
}
