import { type FSWatcher, watch } from 'node:fs';
import { errorCode } from '../../shared/errors.ts';
import { type Job, PacedJob, type Pacing } from '../../shared/paced-job.ts';

/** Someone waits for each piece of mail, so the relay rests far less than a scan does. */
export const FOR_MAIL: Pacing = { restMs: (costMs) => Math.min(250, Math.max(5, costMs)), idleRatio: 0 };

const HOUR_MS = 3_600_000;

export interface FolderJobOptions {
  /** A change in this directory starts a pass at once. */
  watched?: string;
  /** The longest time until the next pass, for changes that cause no file event. */
  sweepMs(hasEvents: boolean): number;
  /** May return how soon it wants to run again. */
  pass(): number | undefined | Promise<number | undefined>;
  report(error: unknown): void;
}

export type FolderJob = Pick<PacedJob, 'ask' | 'stop'>;

/** Runs a pass now, after each change in the directory, and on a timer. */
export function startFolderJob({ watched, sweepMs, pass, report }: FolderJobOptions): FolderJob {
  const watcher = watched === undefined ? undefined : watchFolder(watched, () => job.ask())?.on('error', report);
  const run: Job = async (runAgainIn) => {
    try {
      runAgainIn((await pass()) ?? sweepMs(watcher !== undefined));
    } catch (error) {
      runAgainIn(sweepMs(false));
      report(error);
    }
  };
  const job = new PacedJob(run, HOUR_MS, FOR_MAIL);
  job.ask();
  return {
    ask: () => job.ask(),
    stop() {
      watcher?.close();
      return job.stop();
    },
  };
}

/** `undefined` where no watch can be had. */
export function watchFolder(folder: string, onChange: () => void): FSWatcher | undefined {
  try {
    // A name that starts with a dot is a temporary file, which is about to be renamed.
    return watch(folder, { persistent: false }, (_, name) => name?.startsWith('.') || onChange());
  } catch (error) {
    // Out of inotify watches, or a file system without them. The timer still delivers.
    if (['EMFILE', 'ENOSPC', 'ENOSYS', 'ENOTSUP'].includes(errorCode(error) ?? '')) return undefined;
    throw error;
  }
}
