// The layout of SANDY_HOME. The names under `sandboxes/` are shared with the bash sandy.
import { join } from 'node:path';
import { namesIn, removeTree } from '../shared/files.ts';
import { sha256 } from '../shared/hash.ts';

export function sandboxesDir(home: string): string {
  return join(home, 'sandboxes');
}

/** What a sandbox keeps between runs. Folders below it are mounted; this one never is. */
export function sandboxDir(home: string, name: string): string {
  return join(home, 'sandboxes', name);
}

export function lockDir(home: string, name: string): string {
  return join(home, 'sandboxes', `.${name}.lock`);
}

export function runsDir(home: string): string {
  return join(home, 'run');
}

/** The records of one run, and the operator's socket. Nothing in it is mounted. */
export function runDir(home: string, name: string): string {
  return join(home, 'run', name);
}

/**
 * What one run mounts: generated files and the link's socket. No two runs share the name, because Docker Desktop's file
 * sharing goes stale for a folder that is deleted and made again, and for all below it.
 */
export function mountsDir(home: string, name: string, runId: string): string {
  return join(home, 'mounts', `${mountsPrefix(name)}${runId}`);
}

/** For the holder of the lock. It needs no record, so it also works where that is damaged. */
export function removeRunFolders(home: string, name: string): void {
  const mounts = join(home, 'mounts');
  for (const entry of namesIn(mounts)) if (entry.startsWith(mountsPrefix(name))) removeTree(join(mounts, entry));
  // Last, since this folder is what tells the next launch of a crash.
  removeTree(runDir(home, name));
}

function mountsPrefix(name: string): string {
  return `${sha256(name).slice(0, 16)}-`;
}

/** What can be deleted at any time, at the cost of a slower launch. */
export function cacheDir(home: string): string {
  return join(home, 'cache');
}
