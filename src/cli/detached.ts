// The entry points of the processes that sandy starts for itself. None has a terminal.

import { once } from 'node:events';
import { setPriority } from 'node:os';
import { Log } from '../host/log.ts';
import { unless } from '../shared/errors.ts';
import type { DaemonConfig, Parent } from '../supervisor/daemon.ts';
import { supervise } from '../supervisor/daemon.ts';
import { processContext } from './context.ts';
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
