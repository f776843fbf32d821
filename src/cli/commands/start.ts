import type { Context } from '../../host/context.ts';
import { catchSignals } from '../../host/interruption.ts';
import { startInBackground } from '../../session/background/start.ts';
import { SandyError } from '../../shared/errors.ts';
import { shellWord } from '../../shared/text.ts';
import { rehearse } from '../dry-run.ts';
import type { Invocation } from '../flags.ts';
import { launchOptions } from '../launch-options.ts';
import { warnOfSlips } from '../slips.ts';

export async function run(context: Context, invocation: Invocation): Promise<number> {
  const options = launchOptions(context, invocation);
  if (options.request.command.kind !== 'panes') {
    throw new SandyError('--start runs an interactive agent, so it does not go with -p.', 'Leave one of them out.');
  }
  if (invocation.flags.has('--dry-run')) return rehearse(context, invocation);
  warnOfSlips(context, invocation);
  const started = await startInBackground(context, options, catchSignals());
  if (!started) warnOfUnused(context, invocation);
  context.log.info(
    `${started ? 'Started' : 'Running'} in the background. Use sandy --attach, and sandy --stop to end it.`,
  );
  return 0;
}

/** A second `--start` leaves the running agents as they are. */
function warnOfUnused({ log }: Context, { flags, rest }: Invocation): void {
  const options = ['--agent', '--new', '--remote', '--rebuild', '--publish'].filter((name) => flags.has(name));
  if (options.length > 0)
    log.warn(
      `The sandbox was running already, so this had no effect: ${options.join(', ')}. End it first with sandy --stop.`,
    );
  if (rest.length > 0)
    log.warn(
      `The sandbox was running already, so this did not reach the agent and was not run: ${rest.map(shellWord).join(' ')}\n` +
        'Type a prompt after sandy --attach, or end the sandbox first with sandy --stop.',
    );
}
