/** Programs branch on these, so none is ever renamed. docs/library.md says what each means. */
export const ERROR_CODES = [
  'agent_failed',
  'approval_required',
  'build_failed',
  'changed_meanwhile',
  'damaged_record',
  'disk_full',
  'engine_unavailable',
  'handoff_closed',
  'home_not_writable',
  'host_command_failed',
  'internal',
  'interrupted',
  'invalid_argument',
  'invalid_setting',
  'limit_exceeded',
  'no_terminal',
  'not_found',
  'not_running',
  'peer_refused',
  'port_in_use',
  'sandbox_busy',
  'sandbox_ended',
  'start_failed',
  'stop_failed',
  'timeout',
  'unsafe_path',
  'unsupported',
] as const;

export type ErrorCode = (typeof ERROR_CODES)[number];

/** A failure that the user can act on. The CLI prints the cause and the fix, with no stack. */
export class SandyError extends Error {
  readonly code: ErrorCode;
  /** What to do about it. */
  readonly fix: string;
  /** The status with which the CLI exits. */
  readonly exitCode: number;

  constructor(code: ErrorCode, cause: string, fix: string, exitCode = 1) {
    super(cause);
    this.name = 'SandyError';
    this.code = code;
    this.fix = fix;
    this.exitCode = exitCode;
  }
}

/** The `ENOENT`-style code of a system error, if it has one. */
export function errorCode(error: unknown): string | undefined {
  return error instanceof SandyError ? undefined : (error as NodeJS.ErrnoException | undefined)?.code;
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
    super('interrupted', `Interrupted by ${signal}.`, '', exitCode);
    this.signal = signal;
  }
}
