// Crash-safe writes in folders that only the host can change.

import {
  closeSync,
  fsyncSync,
  linkSync,
  mkdirSync,
  openSync,
  readdirSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { SandyError, unless } from '../shared/errors.ts';
import { namesIn, readRecord, replaceThrough } from '../shared/files.ts';
import { PLATFORM } from '../shared/platform.ts';
import { run } from '../shared/run.ts';

const SCRATCH_LIFE_MS = 60 * 60 * 1000;
const SYNC_TIMEOUT_MS = 30 * 60 * 1000;

export type Files = Record<string, string | Uint8Array>;

/** Publishes a new file. False when the name was taken. */
export function createFile(path: string, content: string): boolean {
  const scratch = scratchBeside(path);
  try {
    writeSynced(scratch, content);
    if (unless(['EEXIST'], () => linkSync(scratch, path) ?? true) === undefined) return false;
  } finally {
    rmSync(scratch, { force: true });
  }
  syncPath(dirname(path));
  return true;
}

/** Publishes a new folder with all its files in one rename from `staging`. False when the name was taken. */
export function createFolder(path: string, files: Files, staging: string): boolean {
  const scratch = join(staging, scratchName());
  makeFolders(scratch);
  try {
    const folders = new Set([...Object.keys(files).map((name) => dirname(join(scratch, name))), scratch]);
    for (const folder of folders) makeFolders(folder);
    for (const [name, content] of Object.entries(files)) writeSynced(join(scratch, name), content);
    for (const folder of folders) syncPath(folder);
    if (makeFolders(dirname(path))) syncPath(dirname(dirname(path)));
    if (unless(['EEXIST', 'ENOTEMPTY'], () => renameSync(scratch, path) ?? true) === undefined) return false;
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
  syncPath(dirname(path));
  return true;
}

/** Publishes a small tree that `fill` writes, unless another process does so first. A power cut leaves all or none. */
export function createTree(path: string, fill: (draft: string) => void): void {
  const draft = path + scratchName();
  makeFolders(dirname(path));
  try {
    fill(draft);
    syncTree(draft);
    unless(['ENOTEMPTY', 'EEXIST'], () => renameSync(draft, path));
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
}

function syncTree(folder: string): void {
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    if (entry.isDirectory()) syncTree(join(folder, entry.name));
    else if (entry.isFile()) syncPath(join(folder, entry.name));
  }
  syncPath(folder);
}

/**
 * Waits until a large tree is on the disk. Without that, a power cut can leave its files with their names and no content.
 * One call for the whole file system is far quicker than an fsync for each file, and Node has no such call.
 */
export async function syncLargeTree(folder: string, searchPath: string | undefined): Promise<void> {
  const env = { PATH: [searchPath, '/bin'].filter(Boolean).join(':') };
  const { status, stderr } = await run(PLATFORM.syncCommand, { env, cwd: folder, timeoutMs: SYNC_TIMEOUT_MS });
  if (status === 0) return;
  throw new SandyError(
    'host_command_failed',
    `${folder} could not be written to the disk: ${stderr.trim()}`,
    'Check that the disk has room and no errors, then run the same command again.',
  );
}

/** Replaces a file in one step that survives a power cut. */
export function replaceSynced(path: string, content: string | Uint8Array, mode?: number): void {
  replaceThrough(scratchBeside(path), path, (scratch) => writeSynced(scratch, content, mode));
  syncPath(dirname(path));
}

/** Like `replaceSynced`, for a record that most launches leave as it is. It spares them the wait for the disk. */
export function updateSynced(path: string, content: string, mode?: number): void {
  if (readRecord(path) !== content) replaceSynced(path, content, mode);
}

/** Replaces a file atomically with no fsync, for data that can be rebuilt. `publishedIn` never lists the draft. */
export function replaceUnsynced(path: string, content: string): void {
  replaceThrough(scratchBeside(path), path, (scratch) => writeFileSync(scratch, content, { mode: 0o600 }));
}

/** Removes a file for good, so that a power cut cannot bring back what it allowed. It is no error if it is absent. */
export function removeSynced(path: string): void {
  if (unless(['ENOENT'], () => rmSync(path) ?? true)) syncPath(dirname(path));
}

/** Creates an empty marker file, durably. It is no error if it exists. */
export function mark(path: string): void {
  makeFolders(dirname(path));
  const descriptor = unless(['EEXIST'], () => openSync(path, 'wx', 0o600));
  if (descriptor === undefined) return;
  closeSync(descriptor);
  syncPath(dirname(path));
}

/** Says whether any folder was new. */
export function makeFolders(path: string): boolean {
  return mkdirSync(path, { recursive: true, mode: 0o700 }) !== undefined;
}

/** The names in a folder, less the drafts. */
export function publishedIn(folder: string): string[] {
  return namesIn(folder).filter((name) => !name.startsWith('.'));
}

export function scratchName(): string {
  return `.${process.pid}-${Math.random().toString(36).slice(2)}.tmp`;
}

/** Removes what crashed writers left in a staging folder. Live writers are done within moments. */
export function clearScratch(staging: string): void {
  for (const name of namesIn(staging)) {
    const changed = statSync(join(staging, name), { throwIfNoEntry: false })?.mtimeMs ?? 0;
    if (Date.now() - changed > SCRATCH_LIFE_MS) rmSync(join(staging, name), { recursive: true, force: true });
  }
}

function scratchBeside(path: string): string {
  return join(dirname(path), scratchName());
}

function writeSynced(path: string, content: string | Uint8Array, mode = 0o600): void {
  const descriptor = openSync(path, 'wx', mode);
  try {
    writeFileSync(descriptor, content);
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

/** Waits until a file's content, or a directory's names, are on the disk. */
export function syncPath(path: string): void {
  const descriptor = openSync(path, 'r');
  try {
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}
