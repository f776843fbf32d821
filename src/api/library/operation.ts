import { setMaxListeners } from 'node:events';
import * as v from 'valibot';
import type { ErrorCode } from '../../shared/errors.ts';
import { asSandyError, SandyError } from '../../shared/errors.ts';
import { interruption } from '../../shared/waiting.ts';

/** In place of advice that names a flag of the command. */
const OWN_FIXES: Partial<Record<ErrorCode, string>> = {
  approval_required: 'Pass an approve callback that says yes, or run sandy there once in a terminal.',
  port_in_use: 'Choose another port of the host, as with the option hostPort.',
};

/**
 * Runs one call of the library, so that it fails only with a `SandyError` or with the reason of one of `signals`.
 * `action` gets a signal of its own. Listeners on that one go with the call, whereas the caller's may live for hours.
 */
export async function operation<T>(
  signals: (AbortSignal | undefined)[],
  action: (signal: AbortSignal) => T | Promise<T>,
  fixes = OWN_FIXES,
): Promise<T> {
  const own = new AbortController();
  const { signal } = own;
  setMaxListeners(0, signal);
  const unlinks = signals.flatMap((outer) =>
    outer instanceof AbortSignal ? onAbort(outer, () => own.abort(outer.reason)) : [],
  );
  try {
    signal.throwIfAborted();
    return await action(signal);
  } catch (error) {
    if (signal.aborted) throw signal.reason;
    const failure = asSandyError(error, 'Set SANDY_VERBOSE=2 and pass onLog to see the steps.');
    const fix = fixes[failure.code];
    throw fix ? Object.assign(failure, { fix }) : failure;
  } finally {
    for (const unlink of unlinks) unlink();
  }
}

/** For work that cannot be taken back: an abort ends only the wait for it. `signal` is one that `operation` gave. */
export function untilAborted<T>(signal: AbortSignal, work: T | Promise<T>): Promise<T> {
  return Promise.race([work, interruption(signal).then((reason) => Promise.reject(reason))]);
}

const waiting = new WeakMap<AbortSignal, Set<() => void>>();

/** Node prints a warning at a signal's eleventh listener, so all calls on one signal share one. Returns the undoing. */
export function onAbort(signal: AbortSignal, action: () => void): () => void {
  const actions = waiting.get(signal) ?? new Set();
  waiting.set(signal, actions.add(action));
  // Adding the same function again changes nothing.
  signal.addEventListener('abort', runWaiting);
  if (signal.aborted) action();
  return () => {
    actions.delete(action);
    if (actions.size === 0) signal.removeEventListener('abort', runWaiting);
  };
}

function runWaiting({ target }: Event): void {
  for (const action of waiting.get(target as AbortSignal) ?? []) action();
}

/** JavaScript callers have no type checker, so each argument is checked. */
export function checked<T>(what: string, schema: v.GenericSchema<unknown, T>, value: unknown): T {
  const result = v.safeParse(schema, value);
  if (result.success) return result.output;
  const [issue] = result.issues;
  const path = v.getDotPath(issue);
  // The value itself is left out, since it may be a key.
  const fault =
    issue.expected === 'never'
      ? 'is not an option'
      : issue.kind === 'schema'
        ? `must be ${issue.received === 'undefined' ? 'given' : issue.expected}`
        : issue.message;
  throw new SandyError(
    'invalid_argument',
    `${what}${path ? `: ${path}` : what.endsWith(')') ? ': the options' : ''} ${fault}.`,
    'See docs/library.md in the package.',
  );
}

export const Text = v.pipe(v.string(), v.nonEmpty('is empty'), v.excludes('\0', 'holds a NUL byte'));
export const Signal = v.optional(v.instance(AbortSignal));
