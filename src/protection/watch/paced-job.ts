/** Runs a job when asked and now and then, resting in proportion to what it costs. */
export class PacedJob {
  private readonly job: () => void | Promise<void>;
  private idleMs: number;
  private restRatio = 1000;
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

  /** For when `ask` cannot be relied on: it runs this often, and for up to a fiftieth of the time. */
  hurry(idleMs: number): void {
    [this.idleMs, this.restRatio] = [idleMs, 50];
    this.ask();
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
    this.schedule(this.askedMeanwhile ? this.restedAt : now + Math.max(this.idleMs, cost * this.restRatio));
    this.askedMeanwhile = false;
  }
}
