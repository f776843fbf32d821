import { joinOrLaunch, launch } from '../../api/launch.ts';
import { publishPorts } from '../../api/network.ts';
import type { Terminal } from '../../api/terminal.ts';
import type { Context } from '../../host/context.ts';
import { SandyError } from '../../shared/errors.ts';
import { commaList } from '../../shared/text.ts';
import { locateSandbox } from '../../workspace/identity.ts';
import { withDeadline } from '../deadline.ts';
import { warnOfTypos } from '../did-you-mean.ts';
import { rehearse } from '../dry-run.ts';
import { type Invocation, WHICH } from '../flags.ts';
import { launchOptions } from '../launch-options.ts';
import { terminal } from '../terminal/index.ts';

export async function run(context: Context, invocation: Invocation): Promise<number> {
  if (invocation.flags.has('--dry-run')) return rehearse(context, invocation);
  if (invocation.flags.has('--publish') && (await publishLive(context, invocation))) return 0;
  warnOfTypos(context, invocation);
  const options = launchOptions(context, invocation);
  const { command } = options.request;
  const onTerminal: Terminal = {
    ...terminal,
    require: invocation.flags.has('--timeout') ? refuseTimeout : terminal.require,
  };
  return withDeadline(
    invocation,
    () => 'The run was ended. What it had changed stays.',
    (signal) =>
      command.kind === 'exec'
        ? joinOrLaunch(context, options, command.argv, terminal, signal)
        : launch(context, options, onTerminal, signal),
  );
}

function refuseTimeout(): never {
  throw new SandyError(
    'invalid_argument',
    '--timeout is for a run with no terminal interface.',
    'Add -p "PROMPT", or leave it out.',
  );
}

/** Gives `--publish` to a live sandbox, if there is one. True when the command line asks for nothing more. */
async function publishLive(context: Context, { flags, rest }: Invocation): Promise<boolean> {
  const located = locateSandbox(context, flags.get('--workspace'), flags.get('--task'));
  const ports = await publishPorts(context, located.sandbox, commaList(flags.get('--publish') ?? ''));
  if (!ports) return false;
  for (const { host, sandbox } of ports) {
    context.log.info(`127.0.0.1:${host} now leads to the sandbox's port ${sandbox}.`);
  }
  return rest.length === 0 && [...flags.keys()].every((flag) => ['--publish', ...WHICH, '-v'].includes(flag));
}
