import { type FSWatcher, watch } from 'node:fs';
import { dirname, join } from 'node:path';
import { unless } from '../../shared/errors.ts';
import { identityOf } from './baseline.ts';

/** Calls back when one of some paths may have come, gone or changed. It can miss events, so poll behind it. */
export class Triggers {
  private readonly paths = new Set<string>();
  private readonly watchers = new Map<string, { identity: string; watcher: FSWatcher }>();
  private readonly fire: () => void;

  /** No folder above `roots` is watched. */
  constructor(paths: string[], roots: string[], fire: () => void) {
    this.fire = fire;
    for (let path of paths) {
      for (; !roots.includes(path) && path !== '/'; path = dirname(path)) this.paths.add(path);
    }
  }

  /** Takes in the folders that have appeared or been replaced. */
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
  }

  private watchFolder(folder: string): FSWatcher | undefined {
    const watcher = unless(['ENOENT', 'ENOTDIR', 'EACCES', 'ENOSPC', 'EMFILE', 'ELOOP'], () =>
      watch(folder, { persistent: false }, (_, name) => {
        if (name === null || this.paths.has(join(folder, name))) this.fire();
      }),
    );
    return watcher?.on('error', () => this.watchers.delete(folder));
  }
}

/** Runs a job when asked and now and then, resting in proportion to what it costs. */
export class PacedJob {
  private readonly job: () => void | Promise<void>;
  private readonly idleMs: number;
  private timer: NodeJS.Timeout | undefined;
  private running: Promise<void> | undefined;
  private dueAt = Number.POSITIVE_INFINITY;
  private restedAt = 0;
  private askedMeanwhile = false;
  private stopped = false;

  /** The job must not throw. Unasked, it runs at most every `idleMs`, and for under a thousandth of the time. */
  constructor(job: () => void | Promise<void>, idleMs: number) {
    this.job = job;
    this.idleMs = idleMs;
    this.schedule(performance.now() + idleMs);
  }

  ask(): void {
    if (this.running) this.askedMeanwhile = true;
    else this.schedule(this.restedAt);
  }

  async stop(): Promise<void> {
    this.stopped = true;
    clearTimeout(this.timer);
    await this.running;
  }

  private schedule(at: number): void {
    if (this.stopped || at >= this.dueAt) return;
    clearTimeout(this.timer);
    this.dueAt = at;
    this.timer = setTimeout(() => (this.running = this.run()), Math.max(0, at - performance.now())).unref();
  }

  private async run(): Promise<void> {
    const started = performance.now();
    await this.job();
    const now = performance.now();
    const cost = now - started;
    [this.running, this.dueAt, this.restedAt] = [undefined, Number.POSITIVE_INFINITY, now + cost * 4];
    this.schedule(this.askedMeanwhile ? this.restedAt : now + Math.max(this.idleMs, cost * 1000));
    this.askedMeanwhile = false;
  }
}
