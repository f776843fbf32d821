import type { ChildProcess } from 'node:child_process';
import type { Log } from '../host/log.ts';
import { unless } from '../shared/errors.ts';
import { finished, type RunResult } from '../shared/run.ts';

const KEPT_CHARACTERS = 8000;

interface Following {
  log: Pick<Log, 'output'>;
  signal: AbortSignal | undefined;
  /** Ends the child when `signal` is aborted. Default: SIGTERM. */
  kill?(): void;
}

/** Waits for a build or an install, and passes what it prints to the log. The result has the end of its output. */
export async function followChild(
  child: ChildProcess,
  { log, signal, kill = () => child.kill() }: Following,
): Promise<RunResult> {
  const ended = finished(child, KEPT_CHARACTERS);
  for (const output of [child.stdout, child.stderr]) output?.on('data', (text) => log.output(String(text)));
  const cancel = (): void => unless(['ESRCH'], kill);
  if (signal?.aborted) cancel();
  signal?.addEventListener('abort', cancel);
  return ended.finally(() => signal?.removeEventListener('abort', cancel));
}
