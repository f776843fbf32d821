import { startInBackground } from '../../api/background/start.ts';
import type { Context } from '../../host/context.ts';
import { SandyError } from '../../shared/errors.ts';
import { shellWord } from '../../shared/text.ts';
import { commandFrom } from '../../workspace/identity.ts';
import { warnOfTypos } from '../did-you-mean.ts';
import { rehearse } from '../dry-run.ts';
import type { Invocation } from '../flags.ts';
import { launchOptions } from '../launch-options.ts';
import { catchSignals } from '../signals.ts';
import { terminalSize } from '../terminal/tty.ts';

export async function run(context: Context, invocation: Invocation): Promise<number> {
  const options = launchOptions(context, invocation);
  if (options.request.command.kind !== 'panes') {
    throw new SandyError(
      'invalid_argument',
      '--start runs an interactive agent, so it does not go with -p.',
      'Leave one of them out.',
    );
  }
  if (invocation.flags.has('--dry-run')) return rehearse(context, invocation);
  warnOfTypos(context, invocation);
  const started = await startInBackground(
    context,
    { ...options, size: process.stdout.isTTY ? terminalSize() : undefined },
    catchSignals(),
  );
  const command = commandFrom(context, options.sandbox);
  if (!started) warnOfUnused(context, invocation, command);
  context.log.info(
    `${started ? 'Started' : 'Running'} in the background. Use ${command} --attach, and ${command} --stop to end it.`,
  );
  return 0;
}

/** A second `--start` leaves the running agents as they are. */
function warnOfUnused({ log }: Context, { flags, rest }: Invocation, command: string): void {
  const options = ['--agent', '--new', '--remote', '--rebuild', '--publish'].filter((name) => flags.has(name));
  if (options.length > 0)
    log.warn(
      `The sandbox was running already, so this had no effect: ${options.join(', ')}. End it first with ${command} --stop.`,
    );
  if (rest.length > 0)
    log.warn(
      `The sandbox was running already, so this did not reach the agent and was not run: ${rest.map(shellWord).join(' ')}\n` +
        `Type a prompt after ${command} --attach, or end the sandbox first with ${command} --stop.`,
    );
}
