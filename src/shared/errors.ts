/** A failure that the user can act on. The CLI prints the cause and the fix, with no stack. */
export class SandyError extends Error {
  readonly fix: string;
  readonly exitCode: number;

  constructor(cause: string, fix: string, exitCode = 1) {
    super(cause);
    this.fix = fix;
    this.exitCode = exitCode;
  }
}

/** The `ENOENT`-style code of a system error, if it has one. */
export function errorCode(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}

export function errorMessage(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Runs `action`, and gives `undefined` when it fails with one of the expected system errors. */
export function unless<T>(codes: readonly string[], action: () => T): T | undefined {
  try {
    return action();
  } catch (error) {
    if (codes.includes(errorCode(error) ?? '')) return undefined;
    throw error;
  }
}

export function ifExists<T>(action: () => T): T | undefined {
  return unless(['ENOENT', 'ENOTDIR'], action);
}

/** A signal asked sandy to stop. There is nothing to say about it. */
export class Interrupted extends SandyError {
  readonly signal: NodeJS.Signals;

  constructor(signal: NodeJS.Signals, exitCode: number) {
    super(`Interrupted by ${signal}.`, '', exitCode);
    this.signal = signal;
  }
}
