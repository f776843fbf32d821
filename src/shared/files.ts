// For files that only their reader can write. Host code reaches what the agent can write through `untrusted/`.
import {
  closeSync,
  constants,
  fstatSync,
  lstatSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  unlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname } from 'node:path';
import { ifExists, unless } from './errors.ts';

const NO_FILE = ['ENOENT', 'ENOTDIR', 'ELOOP', 'ENXIO'];

/** `undefined` for anything but a regular file, since reading a FIFO would block for ever. */
export function readText(path: string): string | undefined {
  const descriptor = unless(NO_FILE, () => openSync(path, constants.O_RDONLY | constants.O_NONBLOCK));
  if (descriptor === undefined) return undefined;
  try {
    return fstatSync(descriptor).isFile() ? readFileSync(descriptor, 'utf8') : undefined;
  } finally {
    closeSync(descriptor);
  }
}

/** One of sandy's own small records. It takes a third of the time of `readText`, never waits, and follows no link. */
export function readRecord(path: string): string | undefined {
  // Node takes a number for the flag, though its types allow only a string.
  const flag = (constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW) as unknown as string;
  return unless([...NO_FILE, 'EISDIR', 'EAGAIN'], () => readFileSync(path, { encoding: 'utf8', flag }));
}

/** Empty if the directory is missing. */
export function namesIn(folder: string): string[] {
  return ifExists(() => readdirSync(folder)) ?? [];
}

/** A reader sees the old content or the new, never a part. */
export function replaceFile(path: string, content: string | Uint8Array, mode = 0o600): void {
  replaceThrough(`${path}.${process.pid}.new`, path, (draft) => {
    // Pids repeat, above all in a sandbox, so a symlink or a FIFO may already have the temporary file's name.
    removeTree(draft);
    writeFileSync(draft, content, { mode, flag: 'wx' });
  });
}

/** Like `replaceFile`, for a file that most launches leave as it is. On ext4 a rename over a file waits for the disk. */
export function updateFile(path: string, content: string, mode?: number): void {
  if (readRecord(path) !== content) replaceFile(path, content, mode);
}

/** Renames `draft` to `path` once it is written. A failure leaves no draft. */
export function replaceThrough(draft: string, path: string, write: (draft: string) => void): void {
  makeFolder(dirname(path));
  try {
    write(draft);
    renameSync(draft, path);
  } catch (error) {
    rmSync(draft, { force: true });
    throw error;
  }
}

export function makeFolder(path: string): void {
  mkdirSync(path, { recursive: true, mode: 0o700 });
}

/** Removes a symlink itself. `rmSync` in Node 23 to 24.12 judges one by its target, and leaves one that dangles. */
export function removeTree(path: string): void {
  if (ifExists(() => lstatSync(path))?.isDirectory()) rmSync(path, { recursive: true, force: true });
  else ifExists(() => unlinkSync(path));
}
