import type { Context } from '../../host/context.ts';
import { runsInBackground, stopBackground } from '../../session/background/stop.ts';
import { errorMessage, SandyError } from '../../shared/errors.ts';
import { locateWorkspace } from '../../workspace/identity.ts';
import type { Invocation } from '../flags.ts';

const NOT_RUNNING = 4;
const FAILED = 5;

export async function run(context: Context, { flags }: Invocation): Promise<number> {
  const workspace = locateWorkspace(context, flags.get('--workspace'));
  const isDry = flags.has('--dry-run');
  const found = await (isDry ? runsInBackground : stopBackground)(context, workspace).catch((error) => {
    throw new SandyError(
      errorMessage(error),
      error instanceof SandyError ? error.fix : 'Run sandy --stop again.',
      FAILED,
    );
  });
  if (!found)
    throw new SandyError(`No background sandbox runs in ${workspace.path}.`, 'See sandy --list.', NOT_RUNNING);
  context.log.info(isDry ? `Would stop the background sandbox in ${workspace.path}.` : 'Stopped.');
  return 0;
}
