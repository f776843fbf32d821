import { type FSWatcher, watch } from 'node:fs';
import { errorCode } from '../../shared/errors.ts';

/** The rest between two passes, which bounds what a storm of file events can cost. */
const REST_MS = 10;

export interface LoopOptions {
  /** A change in this folder starts a pass at once. Without it, only the sweep does. */
  watched?: string;
  /** The longest time between two passes. */
  sweepMs: number;
  /** May return how soon it wants to run again. */
  pass: () => number | undefined | Promise<number | undefined>;
  report: (error: unknown) => void;
}

/** Runs one pass at a time: on a file event, when woken, and on a slow sweep for mounts that carry no events. */
export class Loop {
  private readonly options: LoopOptions;
  private readonly watcher: FSWatcher | undefined;
  private timer: NodeJS.Timeout | undefined;
  private running: Promise<void> | undefined;
  private woken = false;
  private stopped = false;
  private endedAt = Number.NEGATIVE_INFINITY;

  constructor(options: LoopOptions) {
    this.options = options;
    this.watcher = this.watch();
    this.wake();
  }

  wake(): void {
    if (this.woken) return;
    this.woken = true;
    if (this.running === undefined) this.schedule(this.endedAt + REST_MS - performance.now());
  }

  /** Resolves once no pass is running. */
  async stop(): Promise<void> {
    this.stopped = true;
    clearTimeout(this.timer);
    this.watcher?.close();
    await this.running;
  }

  private schedule(delayMs: number): void {
    clearTimeout(this.timer);
    if (this.stopped) return;
    this.timer = setTimeout(
      () => {
        this.running = this.run();
      },
      Math.max(0, delayMs),
    ).unref();
  }

  private async run(): Promise<void> {
    const { pass, sweepMs, report } = this.options;
    this.woken = false;
    const wantedMs = await Promise.resolve()
      .then(pass)
      .catch((error) => void report(error));
    this.running = undefined;
    this.endedAt = performance.now();
    this.schedule(this.woken ? REST_MS : Math.max(REST_MS, Math.min(wantedMs ?? sweepMs, sweepMs)));
  }

  private watch(): FSWatcher | undefined {
    if (this.options.watched === undefined) return undefined;
    try {
      return watch(this.options.watched, { persistent: false }, () => this.wake()).on('error', this.options.report);
    } catch (error) {
      // Out of watches, or a file system without them: the sweep still delivers.
      if (['EMFILE', 'ENOSPC', 'ENOSYS', 'ENOTSUP'].includes(errorCode(error) ?? '')) return undefined;
      throw error;
    }
  }
}
