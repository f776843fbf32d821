// The names below `checkpoints/` in SANDY_HOME, which has one directory for each workspace.
import { join } from 'node:path';
import { IN_HOME } from './layout.ts';

export const IN_CHECKPOINTS = {
  lock: 'lock',
  /** One record for the workspace and one for each of its tasks, named for the sandbox. */
  timelines: 'timelines',
  /** A bare repository with the listings of directories and the small files, as blobs. */
  repository: 'objects.git',
  /** Large files, each whole and named for its id, so that a disk can share their blocks. */
  files: 'files',
  /** For the workspace and for each task's copy: what its files looked like when they were last read. */
  statCaches: 'stat',
  /** Whatever lies here while nobody holds the lock was left by a crash. */
  scratch: 'scratch',
} as const;

export function checkpointStoresDir(home: string): string {
  return join(home, IN_HOME.checkpoints);
}

/** `id` is that of the workspace's own sandbox. */
export function checkpointsDir(home: string, id: string): string {
  return join(checkpointStoresDir(home), id);
}

/** `folder` is a workspace's `checkpointsDir`, and `sandbox` the id of that workspace or of one of its tasks. */
export function timelineFile(folder: string, sandbox: string): string {
  return join(folder, IN_CHECKPOINTS.timelines, `${sandbox}.json`);
}
