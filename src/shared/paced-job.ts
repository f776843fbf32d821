/** It must not throw. With `runAgainIn` it can ask for its next run sooner than usual. */
export type Job = (runAgainIn: (milliseconds: number) => void) => void | Promise<void>;

/** How a job's pauses depend on the time that its last run took. */
export interface Pacing {
  /** The pause after a run, even when another is asked for. It bounds what a storm of file events can cost. */
  restMs(costMs: number): number;
  /** When nobody asks, the pause is at least this many times the last run. */
  idleRatio: number;
}

const FOR_SCANS: Pacing = { restMs: (costMs) => costMs * 4, idleRatio: 1000 };

/** Runs a job when asked and also on a timer, one run at a time. Its timer does not keep the process alive. */
export class PacedJob {
  private readonly job: Job;
  private idleMs: number;
  private pacing: Pacing;
  private timer: NodeJS.Timeout | undefined;
  private running: Promise<void> | undefined;
  private dueAt = Number.POSITIVE_INFINITY;
  private restedAt = 0;
  private askedMeanwhile = false;
  private stopped = false;

  /** When nobody asks, the job runs at most every `idleMs`. */
  constructor(job: Job, idleMs: number, pacing = FOR_SCANS) {
    this.job = job;
    this.idleMs = idleMs;
    this.pacing = pacing;
    this.schedule(performance.now() + idleMs);
  }

  ask(): void {
    if (this.running) this.askedMeanwhile = true;
    else this.schedule(this.restedAt);
  }

  /** For when file events are unreliable: polls this often, using up to a fiftieth of the time. */
  hurry(idleMs: number): void {
    this.idleMs = idleMs;
    this.pacing = { ...this.pacing, idleRatio: 50 };
    this.ask();
  }

  /** Resolves once no run is under way. */
  async stop(): Promise<void> {
    this.stopped = true;
    clearTimeout(this.timer);
    await this.running;
  }

  private schedule(at: number): void {
    if (this.stopped || at >= this.dueAt) return;
    clearTimeout(this.timer);
    this.dueAt = at;
    const start = (): void => {
      // Deferred, so that `running` is already set if the job calls `ask`.
      this.running = Promise.resolve().then(() => this.run());
    };
    this.timer = setTimeout(start, Math.max(0, at - performance.now())).unref();
  }

  private async run(): Promise<void> {
    const startedAt = performance.now();
    let wantedMs = Number.POSITIVE_INFINITY;
    await this.job((milliseconds) => {
      wantedMs = Math.min(wantedMs, milliseconds);
    });
    const now = performance.now();
    const costMs = now - startedAt;
    const idleMs = Math.max(this.idleMs, costMs * this.pacing.idleRatio);
    const pauseMs = this.askedMeanwhile ? 0 : Math.min(wantedMs, idleMs);
    this.running = undefined;
    this.askedMeanwhile = false;
    this.dueAt = Number.POSITIVE_INFINITY;
    this.restedAt = now + this.pacing.restMs(costMs);
    this.schedule(Math.max(this.restedAt, now + pauseMs));
  }
}
