import { Interrupted, SandyError } from '../shared/errors.ts';
import type { Invocation } from './flags.ts';
import { catchSignals } from './signals.ts';

/** As the `timeout` command gives. */
const TIMED_OUT = 124;
/** A timer takes no longer delay. */
const MAX_SECONDS = 2_147_483;

/** Runs a command that a signal or `--timeout` ends. `aftermath` tells what is left when the time is up. */
export async function withDeadline(
  { flags }: Invocation,
  aftermath: () => string,
  action: (signal: AbortSignal) => Promise<number>,
): Promise<number> {
  const text = flags.get('--timeout');
  if (text === undefined) return action(catchSignals());
  if (!/^\d*\.?\d+$/.test(text) || Number(text) === 0 || Number(text) > MAX_SECONDS)
    throw new SandyError(
      'invalid_argument',
      `--timeout takes seconds, from above 0 to ${MAX_SECONDS}, and not ${text}.`,
      'For ten minutes, write --timeout 600. For no limit, leave it out.',
    );
  const timeUp = new AbortController();
  setTimeout(() => timeUp.abort(new Interrupted('SIGTERM', TIMED_OUT)), Number(text) * 1000).unref();
  const signal = AbortSignal.any([catchSignals(), timeUp.signal]);
  const status = await action(signal).catch((error) => (timeUp.signal.aborted ? TIMED_OUT : Promise.reject(error)));
  if (!timeUp.signal.aborted) return status;
  throw new SandyError('timeout', `The time was up after ${text} s.`, aftermath(), TIMED_OUT);
}
