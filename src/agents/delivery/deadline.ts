import { type Argv, run } from '../../shared/run.ts';

const MAX_OUTPUT_CHARACTERS = 1 << 20;

/** When one operation must end, on a monotonic clock, and the caller's signal for ending it sooner. */
export class Deadline {
  readonly signal: AbortSignal;
  /** The operation was given no time at all. */
  readonly isInsufficient: boolean;
  private readonly cutOff: number;

  /** `startedAt` is a value of `performance.now()`. A command passes 0, which is the start of its process. */
  constructor(timeoutMs: number, signal: AbortSignal = new AbortController().signal, startedAt = performance.now()) {
    this.signal = signal;
    this.isInsufficient = timeoutMs <= 0;
    this.cutOff = startedAt + timeoutMs;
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

export interface ProgramOutput {
  /** All that it had written when it ended or was killed. `undefined` if that is too much. */
  stdout: string | undefined;
  /** The start of stderr. */
  stderr: string;
  /** The last of that, without ssh's debug lines, for an error message. */
  complaint: string;
  /** It never ran, so it had no effect. */
  notStarted: boolean;
}

/** Runs a program that may deliver a message. Its status is left out: only its stdout can show what it did. */
export async function runBefore(
  deadline: Deadline,
  argv: Argv,
  env: NodeJS.ProcessEnv,
  { input, cwd = '/' }: { input?: string; cwd?: string } = {},
): Promise<ProgramOutput> {
  const {
    stdout,
    stderr,
    notStarted = false,
  } = await run(argv, {
    ...{ env, cwd, input, timeoutMs: deadline.leftMs + 1, signal: deadline.signal },
    // Behind a wrapper script, the real program would go on and could still deliver.
    killsGroup: true,
    keepFirst: MAX_OUTPUT_CHARACTERS,
  });
  const complaint = stderr
    .replace(/^debug1:.*\n/gm, '')
    .trim()
    .slice(-400);
  return { stdout: stdout.length < MAX_OUTPUT_CHARACTERS ? stdout : undefined, stderr, complaint, notStarted };
}
