import { stopSandbox } from '../../api/background/stop.ts';
import type { Context } from '../../host/context.ts';
import { asSandyError, errorMessage, SandyError } from '../../shared/errors.ts';
import { placeOf } from '../../store/identity.ts';
import { knownSandbox } from '../../workspace/identity.ts';
import type { Invocation } from '../flags.ts';
import { NOT_RUNNING, noBackgroundSandbox } from '../no-background.ts';
import { refuseSubdirectory } from '../target.ts';

const FAILED = 5;

export async function run(context: Context, invocation: Invocation): Promise<number> {
  const { flags } = invocation;
  const sandbox = knownSandbox(context, flags.get('--workspace'), flags.get('--task'));
  const isDry = flags.has('--dry-run');
  const found = await stopSandbox(context, sandbox, { dry: isDry }).catch((error) => {
    throw new SandyError(
      'stop_failed',
      errorMessage(error),
      asSandyError(error, 'Run the same command again.').fix,
      FAILED,
    );
  });
  if (!found) {
    refuseSubdirectory(context, invocation, sandbox, NOT_RUNNING);
    throw noBackgroundSandbox(context, sandbox, 'See sandy --list.');
  }
  context.log.info(isDry ? `Would stop the background sandbox in ${placeOf(sandbox)}.` : 'Stopped.');
  return 0;
}
