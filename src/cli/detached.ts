// The entry points of the processes that sandy starts for itself. None has a terminal.

import { once } from 'node:events';
import { writeSync } from 'node:fs';
import { setPriority } from 'node:os';
import { Log } from '../host/log.ts';
import { asSandyError, unless } from '../shared/errors.ts';
import type { DaemonConfig, Parent } from '../supervisor/daemon.ts';
import { supervise } from '../supervisor/daemon.ts';
import { processContext } from './context.ts';
import { print } from './output.ts';
import { catchSignals } from './signals.ts';

export async function runSupervisor(): Promise<number> {
  const [config] = (await once(process, 'message')) as [DaemonConfig];
  const gone = new AbortController();
  process.on('SIGHUP', () => undefined).once('disconnect', () => gone.abort());
  if (!process.connected) gone.abort();
  const parent: Parent = {
    tell: (progress) => new Promise((sent) => process.send?.(progress, undefined, {}, sent)),
    gone: gone.signal,
  };
  return supervise(process.env, config, parent, catchSignals(['SIGTERM', 'SIGINT']));
}

/** The daily look for newer agents. It yields the processor to the user's work. */
export async function runImageUpdate(job: string): Promise<number> {
  unless(['ERR_SYSTEM_ERROR'], () => setPriority(10));
  await (await import('../api/upkeep/update-image.ts')).updateInBackground(processContext(new Log()), JSON.parse(job));
  return 0;
}

export async function runSessionUpdate(socket: string): Promise<number> {
  await (await import('../api/background/updater.ts')).serveUpdate(process.env, socket);
  return 0;
}

/** Takes the checkpoint before or after a turn, and prints its id. */
export async function runTurnMark(job: string): Promise<number> {
  const { sandbox, settings, mark } = JSON.parse(job);
  const [{ withHistory }, { markTurn }] = await Promise.all([
    import('../checkpoints/history.ts'),
    import('../checkpoints/turns.ts'),
  ]);
  try {
    print(String((await withHistory(processContext(new Log()), sandbox, settings, (it) => markTurn(it, mark))) ?? ''));
    return 0;
  } catch (error) {
    const { message, fix } = asSandyError(error);
    writeSync(2, `${message} ${fix}`);
    return 1;
  }
}
