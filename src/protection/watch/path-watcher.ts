import { type FSWatcher, watch } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { unless } from '../../shared/errors.ts';
import { foldName } from '../../workspace/spellings.ts';
import { identityOf } from './baseline.ts';

/** Calls back when one of some paths may have come, gone or changed. It can miss events, so poll behind it. */
export class PathWatcher {
  private readonly paths = new Set<string>();
  /** An event carries the spelling that the writer used. */
  private readonly folded: Set<string>;
  private readonly watchers = new Map<string, { identity: string; watcher: FSWatcher }>();
  private readonly fire: () => void;

  /** No folder above `roots` is watched. A root's own rename arrives as an event for its name. */
  constructor(paths: string[], roots: string[], fire: () => void) {
    this.fire = fire;
    for (let path of paths) {
      for (; !roots.includes(path) && path !== '/'; path = dirname(path)) this.paths.add(path);
    }
    this.folded = new Set([...this.paths, ...roots.map((root) => join(root, basename(root)))].map(foldName));
  }

  /** Starts watching the directories that have appeared or been replaced. */
  refresh(): void {
    for (const folder of new Set([...this.paths].map(dirname))) {
      const identity = identityOf(folder);
      const current = this.watchers.get(folder);
      if (identity === current?.identity) continue;
      current?.watcher.close();
      this.watchers.delete(folder);
      const watcher = identity && this.watchFolder(folder);
      if (watcher) this.watchers.set(folder, { identity, watcher });
    }
  }

  close(): void {
    for (const { watcher } of this.watchers.values()) watcher.close();
    this.paths.clear();
    this.folded.clear();
  }

  private watchFolder(folder: string): FSWatcher | undefined {
    const watcher = unless(['ENOENT', 'ENOTDIR', 'EACCES', 'ENOSPC', 'EMFILE', 'ELOOP'], () =>
      watch(folder, { persistent: false }, (_, name) => {
        if (name === null || this.folded.has(foldName(join(folder, name)))) this.fire();
      }),
    );
    return watcher?.on('error', () => this.watchers.delete(folder));
  }
}
