/** The end of a budget is kept for recording what happened. */
const RESERVE_MS = 5000;

/** The time that one operation has, on a monotonic clock, and the operator's way to end it early. */
export class Budget {
  readonly signal: AbortSignal;
  private readonly cutOff: number;

  constructor(cutOff: number, signal: AbortSignal) {
    this.cutOff = cutOff;
    this.signal = signal;
  }

  /** Counted from the start of this process. */
  static ofSeconds(seconds: number, signal: AbortSignal): Budget {
    return new Budget(seconds * 1000 - RESERVE_MS, signal);
  }

  /** It could never have been enough. */
  get isInsufficient(): boolean {
    return this.cutOff <= 0;
  }

  get leftMs(): number {
    return Math.max(0, Math.floor(this.cutOff - performance.now()));
  }

  get isOver(): boolean {
    return this.signal.aborted || this.leftMs === 0;
  }

  /** The promise's value, or `undefined` at the cut-off, after `atMostMs` or on an interruption. */
  race<T>(promise: Promise<T>, atMostMs = Number.POSITIVE_INFINITY): Promise<T | undefined> {
    let giveUp = (): void => undefined;
    const over = new Promise<undefined>((resolve) => {
      giveUp = () => resolve(undefined);
    });
    const timer = setTimeout(giveUp, this.signal.aborted ? 0 : Math.min(atMostMs, this.leftMs + 1));
    this.signal.addEventListener('abort', giveUp);
    return Promise.race([promise, over]).finally(() => {
      clearTimeout(timer);
      this.signal.removeEventListener('abort', giveUp);
    });
  }

  async pause(milliseconds: number): Promise<void> {
    await this.race(new Promise(() => undefined), milliseconds);
  }
}
