import type { Context } from '../../host/context.ts';
import { catchSignals } from '../../host/interruption.ts';
import { startInBackground } from '../../session/background/start.ts';
import { SandyError } from '../../shared/errors.ts';
import type { Invocation } from '../flags.ts';
import { launchOptions } from '../launch-options.ts';
import { warnOfSlips } from '../slips.ts';

export async function run(context: Context, invocation: Invocation): Promise<number> {
  warnOfSlips(context, invocation);
  const options = launchOptions(context, invocation);
  if (options.request.command.kind !== 'panes') {
    throw new SandyError(
      '--start runs an interactive agent, so it does not go with -p, --exec or --shell.',
      'Leave one of them out.',
    );
  }
  const started = await startInBackground(context, options, catchSignals());
  context.log.info(
    `${started ? 'Started' : 'Running'} in the background. Use sandy --attach, and sandy --stop to end it.`,
  );
  return 0;
}
