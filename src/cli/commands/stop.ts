import { existsSync } from 'node:fs';
import { runsInBackground, stopBackground } from '../../api/background/stop.ts';
import { bashSessions, stopBashSession } from '../../compat/bash-sessions.ts';
import { type Context, physicalPath } from '../../host/context.ts';
import { errorMessage, SandyError } from '../../shared/errors.ts';
import { expandTilde } from '../../shared/paths.ts';
import { identifySandbox } from '../../store/identity.ts';
import { sandboxDir } from '../../store/layout.ts';
import type { Named } from '../../supervisor/lock.ts';
import { locateWorkspace } from '../../workspace/identity.ts';
import type { Invocation } from '../flags.ts';

const NOT_RUNNING = 4;
const FAILED = 5;

export async function run(context: Context, { flags }: Invocation): Promise<number> {
  const workspace = sandboxAt(context, flags.get('--workspace'));
  const isDry = flags.has('--dry-run');
  const found = await stop(context, workspace, isDry).catch((error) => {
    throw new SandyError(
      'stop_failed',
      errorMessage(error),
      error instanceof SandyError ? error.fix : 'Run sandy --stop again.',
      FAILED,
    );
  });
  if (!found)
    throw new SandyError(
      'not_running',
      `No background sandbox runs in ${workspace.path}.`,
      'See sandy --list.',
      NOT_RUNNING,
    );
  context.log.info(isDry ? `Would stop the background sandbox in ${workspace.path}.` : 'Stopped.');
  return 0;
}

/** A workspace that was moved or deleted is still named by its old path, also by a shell that stayed in it. */
function sandboxAt(context: Context, given: string | undefined): Named {
  try {
    return locateWorkspace(context, given);
  } catch (error) {
    const path = physicalPath(given ? expandTilde(given, context.userHome) : (context.env.PWD ?? '/'));
    if (!existsSync(sandboxDir(context.home, identifySandbox(path).id))) throw error;
    return { path, name: identifySandbox(path).id };
  }
}

/** False when there is nothing to stop. */
async function stop(context: Context, sandbox: Named, isDry: boolean): Promise<boolean> {
  if (await (isDry ? runsInBackground : stopBackground)(context, sandbox)) return true;
  const session = (await bashSessions(context)).own.find(({ name }) => name === sandbox.name);
  if (session && !isDry) await stopBashSession(context, session);
  return session !== undefined;
}
