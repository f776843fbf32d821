import { type FSWatcher, watch } from 'node:fs';
import { errorCode } from '../../shared/errors.ts';

// A pass is followed by a rest as long as itself, which bounds what a storm of file events can cost.
const MIN_REST_MS = 5;
const MAX_REST_MS = 250;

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
  private restUntil = 0;

  constructor(options: LoopOptions) {
    this.options = options;
    this.watcher = this.watch();
    this.wake();
  }

  wake(): void {
    if (this.woken) return;
    this.woken = true;
    if (this.running === undefined) this.schedule(this.restUntil - performance.now());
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
    const startedAt = performance.now();
    const wantedMs = await Promise.resolve()
      .then(pass)
      .catch((error) => void report(error));
    this.running = undefined;
    const restMs = Math.min(MAX_REST_MS, Math.max(MIN_REST_MS, performance.now() - startedAt));
    this.restUntil = performance.now() + restMs;
    this.schedule(this.woken ? restMs : Math.max(restMs, Math.min(wantedMs ?? sweepMs, sweepMs)));
  }

  private watch(): FSWatcher | undefined {
    if (this.options.watched === undefined) return undefined;
    const onChange = (_: string, name: string | null): void => {
      // A hidden name is a file on its way to its real one.
      if (!name?.startsWith('.')) this.wake();
    };
    try {
      return watch(this.options.watched, { persistent: false }, onChange).on('error', this.options.report);
    } catch (error) {
      // Out of watches, or a file system without them: the sweep still delivers.
      if (['EMFILE', 'ENOSPC', 'ENOSYS', 'ENOTSUP'].includes(errorCode(error) ?? '')) return undefined;
      throw error;
    }
  }
}
