import { Interrupted } from '../shared/errors.ts';
import { exitStatus } from '../shared/run.ts';

const SIGNALS = ['SIGHUP', 'SIGINT', 'SIGQUIT', 'SIGABRT', 'SIGTERM'] as const;

/** From now on a signal does not end the process. It aborts the result, with an `Interrupted` as the reason. */
export function catchSignals(signals: readonly NodeJS.Signals[] = SIGNALS): AbortSignal {
  const controller = new AbortController();
  for (const name of signals) process.on(name, () => controller.abort(new Interrupted(name, exitStatus(null, name))));
  return controller.signal;
}
