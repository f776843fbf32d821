// One workspace's store, which its tasks share. Only the host writes it, one command at a time.
import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import type { Context } from '../host/context.ts';
import type { Log } from '../host/log.ts';
import { makeFolder, namesIn, removeTree } from '../shared/files.ts';
import { checkpointsDir, IN_CHECKPOINTS, timelineFile } from '../store/checkpoint-layout.ts';
import { updateSynced } from '../store/durable.ts';
import { withLock } from '../store/lock.ts';
import { type Timeline, TimelineSchema } from '../store/schemas/checkpoints.ts';
import { readStored } from '../store/stored-json.ts';
import * as untrusted from '../untrusted/index.ts';
import { ObjectStore } from './objects.ts';
import { Trees } from './trees.ts';

/** `id` is that of the workspace's own sandbox. */
export function withStore<T>(
  context: Context,
  id: string,
  use: (store: CheckpointStore) => Promise<T>,
  signal?: AbortSignal,
): Promise<T> {
  const store = new CheckpointStore(context, id);
  const waiting = (): void => context.log.step('Waiting for another command to finish with the checkpoints');
  return withLock(join(store.folder, IN_CHECKPOINTS.lock), { waiting, signal }, async () => {
    try {
      return await use(store);
    } finally {
      await store.objects.close();
      store.clearScratch();
    }
  });
}

export class CheckpointStore {
  readonly home: string;
  readonly folder: string;
  readonly log: Log;
  /** The directory in which the operator will type the commands that a message names. */
  readonly cwd: string | undefined;
  /** Where the host's programs are found. */
  readonly searchPath: string | undefined;
  readonly objects: ObjectStore;
  readonly trees: Trees;

  /** Without the lock, it is good only for reading timelines. */
  constructor({ home, env, log, cwd }: Context, id: string) {
    this.home = home;
    this.folder = checkpointsDir(home, id);
    this.log = log;
    this.cwd = cwd;
    this.searchPath = env.PATH;
    this.objects = new ObjectStore(this.folder, env.PATH);
    this.trees = new Trees(this.objects);
  }

  /** A new directory that lasts until the store is closed. */
  scratchFolder(): string {
    makeFolder(join(this.folder, IN_CHECKPOINTS.scratch));
    return mkdtempSync(join(this.folder, IN_CHECKPOINTS.scratch, 'work-'));
  }

  /** It also removes the report that git leaves when an import fails or loses its input. */
  clearScratch(): void {
    const { repository } = this.objects;
    for (const name of namesIn(repository))
      if (name.startsWith('fast_import_crash_')) removeTree(join(repository, name));
    untrusted.removeTree(this.folder, IN_CHECKPOINTS.scratch, 'stopped');
  }

  statCachePath(sandbox: string): string {
    return join(this.folder, IN_CHECKPOINTS.statCaches, sandbox);
  }

  /** The ids of the sandboxes that have a stat cache. */
  cached(): string[] {
    return namesIn(join(this.folder, IN_CHECKPOINTS.statCaches));
  }

  /** The ids of the sandboxes that have a timeline. */
  sandboxes(): string[] {
    return namesIn(join(this.folder, IN_CHECKPOINTS.timelines)).flatMap((name) => /^(.*)\.json$/.exec(name)?.[1] ?? []);
  }

  readTimeline(sandbox: string): Timeline | undefined {
    return readStored(this.timelinePath(sandbox), TimelineSchema, this.objects.damaged().fix);
  }

  /** It first waits for the objects, so that a timeline never names what a power cut could lose. */
  async writeTimeline(sandbox: string, timeline: Timeline): Promise<void> {
    await this.objects.flush();
    updateSynced(this.timelinePath(sandbox), JSON.stringify(timeline));
  }

  forget(sandbox: string): void {
    for (const path of [this.timelinePath(sandbox), this.statCachePath(sandbox)]) removeTree(path);
  }

  private timelinePath(sandbox: string): string {
    return timelineFile(this.folder, sandbox);
  }
}
