/** Programs branch on these, so none is ever renamed. docs/library.md says what each means. */
export const ERROR_CODES = [
  'agent_failed',
  'approval_required',
  'build_failed',
  'changed_meanwhile',
  'conflict',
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
  'permission_denied',
  'port_in_use',
  'sandbox_busy',
  'sandbox_ended',
  'start_failed',
  'stop_failed',
  'timeout',
  'unsafe_path',
  'unsafe_result',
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

const FREE_SPACE = 'Free some space; sandy --gc reclaims what sandy no longer needs.';
const SYSTEM_ERRORS: Record<string, [ErrorCode, fix: string]> = {
  ENOSPC: ['disk_full', `The disk is full. ${FREE_SPACE}`],
  EDQUOT: ['disk_full', `Your disk quota is spent. ${FREE_SPACE}`],
  EACCES: [
    'permission_denied',
    'Give your user access to that path (chmod u+rwx), or set SANDY_HOME to a folder that you can write.',
  ],
  EROFS: ['permission_denied', 'That path is read-only. Set SANDY_HOME to a folder that you can write.'],
};

/** Gives any failure a code and a fix. `fix` is for one that sandy knows nothing about. */
export function asSandyError(error: unknown, fix = 'Run again with -vv to see the steps.'): SandyError {
  if (error instanceof SandyError) return error;
  const [code, advice] = SYSTEM_ERRORS[errorCode(error) ?? ''] ?? ['internal', fix];
  return Object.assign(new SandyError(code, errorMessage(error), advice), { cause: error });
}

/** An error as it travels between sandy's processes. */
export type ErrorJson = { error: string; fix: string; code: ErrorCode };

export function errorToJson({ message, fix, code }: SandyError): ErrorJson {
  return { error: message, fix, code };
}

/** An older supervisor sends no code. */
export function errorFromJson({ error, fix, code }: Record<string, unknown>): SandyError {
  return new SandyError(ERROR_CODES.find((known) => known === code) ?? 'internal', String(error), String(fix));
}
