import { spawn } from 'node:child_process';
import { NoEngineError } from '../engines/index.ts';
import type { Context } from '../host/context.ts';
import { installCommand } from '../host/system-packages.ts';
import { finished } from '../shared/run.ts';
import { canAsk, confirm } from './prompt.ts';

/** In a clone, offers the system packages that would give this machine an engine. True if they were installed. */
export async function offerPackages(context: Context, error: unknown): Promise<boolean> {
  const { env, log } = context;
  const command =
    error instanceof NoEngineError &&
    error.missingPrograms.length > 0 &&
    installCommand(context, error.missingPrograms);
  if (!env.SANDY_FROM_CLONE || !command || !(canAsk() || process.getuid?.() === 0)) return false;
  log.info(`No engine runs here. These packages would give sandy one of its own:\n${command.shown}`);
  if (canAsk() && !(await confirm('Install them now?'))) return false;
  log.info('Installing them…');
  let status = 0;
  // Only the last step decides: one unreachable source fails a refresh of the lists, and need not stop the install.
  for (const [program, ...args] of command.steps) {
    const stdio: ['inherit' | 'ignore', 2, 2] = [canAsk() ? 'inherit' : 'ignore', 2, 2];
    ({ status } = await finished(
      spawn(program, args, { cwd: '/', stdio, env: { ...env, DEBIAN_FRONTEND: 'noninteractive' } }),
    ));
  }
  return status === 0;
}
